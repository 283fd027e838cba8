// Reductions: one launch, or where results are few and long, launches that each shorten the reduced axis.
#include <algorithm>
#include <bit>

#include "compiler/codegen/reduction.h"
#include "compiler/codegen/templates.h"

namespace pumice {
namespace {

constexpr int kVectorWidth = 4;
// Shorter runs are combined by one thread, one after another.
constexpr int64_t kShortestSharedRun = 32;
// Keeps rounding errors small, and a thread's loop far below any driver's limit.
constexpr int64_t kMostSteps = 1024;
// Another launch pays only where it spares each thread this many steps.
constexpr int64_t kFewestStepsToSplit = 32;
// Lane 0 combines the subgroups' totals alone.
constexpr int kMostLeaders = 32;

// One launch. The fields are the template's definitions.
struct Stage {
  bool row_wise = true;
  int64_t kept = 1, reduced = 1;
  int width = 1;
  int group_size = 1;
  int lanes = 1, shuffle_lanes = 1;
  int64_t parts = 1;

  int kept_width() const { return row_wise ? 1 : width; }
};

int power_of_two_below(int64_t limit) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(limit, 1, 1024)));
}

// Threads that keep the device busy.
int64_t wanted_threads(const DeviceInfo& device) {
  return int64_t{device.compute_units} * (device.family == KernelFamily::kCpu ? 64 : 1024);
}

void choose_gpu_lanes(Stage& stage, const DeviceInfo& device, int64_t element_bytes) {
  constexpr int kCoalescedThreads = 8;
  const int shuffled = stage.row_wise ? device.subgroup_size : 1;
  const bool fits_shared = stage.group_size * stage.kept_width() * element_bytes <= device.shared_bytes;
  int64_t most = std::min<int64_t>(stage.group_size, fits_shared ? shuffled * kMostLeaders : shuffled);
  if (!stage.row_wise)
    most = std::min<int64_t>(most, stage.group_size / std::min<int64_t>(kCoalescedThreads, stage.kept));
  // A row's lanes are what makes its loads coalesce, so it gets a subgroup's worth however many rows there are.
  const int64_t useful = std::max<int64_t>(stage.row_wise ? 32 : 1, 2 * ceil_div(wanted_threads(device), stage.kept));
  stage.lanes = power_of_two_below(std::min({most, useful, stage.reduced / (stage.width > 1 ? 1 : 2)}));
  stage.shuffle_lanes = std::min(stage.lanes, shuffled);
}

Stage plan_stage(const DeviceInfo& device, bool row_wise, int64_t kept, int64_t reduced, bool may_vectorise,
                 int64_t element_bytes, int64_t hook_steps) {
  const bool on_cpu = device.family == KernelFamily::kCpu;
  Stage stage{.row_wise = row_wise, .kept = kept, .reduced = reduced};
  stage.group_size = power_of_two_below(std::min(on_cpu ? 32 : 256, device.max_group_size));
  int64_t& along_memory = row_wise ? stage.reduced : stage.kept;
  if (may_vectorise && along_memory % kVectorWidth == 0 && along_memory >= kShortestSharedRun) {
    stage.width = kVectorWidth;
    along_memory /= kVectorWidth;
  }
  if (!on_cpu && reduced >= kShortestSharedRun) choose_gpu_lanes(stage, device, element_bytes);

  int64_t most_steps = kMostSteps;
  if (const int64_t limit = device.quirks.max_loop_steps; limit > 0) {
    most_steps = std::clamp<int64_t>(limit / 2 / (stage.width * (hook_steps + 2)), 2, kMostSteps);
  }
  const int64_t steps = stage.reduced / stage.lanes;
  const int64_t idle_factor = wanted_threads(device) / (stage.kept * stage.lanes);
  const int64_t fewest_steps = on_cpu ? kMostSteps / 4 : kFewestStepsToSplit / 8;
  const bool worth_splitting = steps >= std::max(kFewestStepsToSplit, fewest_steps);
  stage.parts =
      std::max(ceil_div(steps, most_steps), worth_splitting ? std::min(idle_factor, steps / fewest_steps) : 1);
  return stage;
}

void define_stage(KernelBuilder& kernel, const Stage& stage, bool commutative) {
  kernel.define("ROW_WISE", stage.row_wise);
  kernel.define("INTERLEAVED", stage.row_wise && commutative);
  kernel.define_offset("KEPT", stage.kept);
  kernel.define_offset("REDUCED", stage.reduced);
  kernel.define("WIDTH", stage.width);
  kernel.define_offset("PARTS", stage.parts);
  kernel.define("TO_PARTIALS", stage.parts > 1);
  kernel.define("LANES_WALK", stage.reduced > stage.parts * stage.lanes);
  kernel.define("LANES", stage.lanes);
  kernel.define("SHUFFLE_LANES", stage.shuffle_lanes);
}

// Reduces the partials, or with none the inputs.
Partials add_launch(const Reduction& reduction, const std::optional<Partials>& from, Launches& emitted) {
  KernelBuilder kernel(reduction.fusion, reduction.device);
  const int64_t terms = from ? from->parts : reduction.reduced();
  const Stage stage = plan_stage(reduction.device, reduction.row_wise, reduction.kept(), terms, !from,
                                 reduction.element_bytes, kernel.hook_loop_steps());
  define_stage(kernel, stage, reduction.commutative);
  kernel.define("FROM_PARTIALS", from.has_value());
  const ElementType element = reduction.define_element(kernel);
  if (stage.shuffle_lanes > 1) kernel.shuffle_hook("shuffle_xor", element, "subgroup_shuffle_xor");
  if (from) {
    kernel.read_hook("read_partial", element, from->buffers);
  } else {
    kernel.load_hook("load_input", element, reduction.inputs,
                     {{reduction.kept_dims, reduction.reduced_dims}, reduction.row_wise ? 1 : 0, stage.width});
  }
  const View of_results{{iota_dims(reduction.results[0].shape().rank())}, 0, stage.kept_width()};
  Partials left{stage.parts, reduction.add_ending(kernel, element, stage.parts, of_results, emitted)};
  const int64_t groups = ceil_div(stage.kept * stage.parts, stage.group_size / stage.lanes);
  emitted.launches.push_back(kernel.finish({"reduce"}, stage.group_size, groups, reduction.work(terms)));
  return left;
}

}  // namespace

Launches emit_reduce(const Instruction& fusion, const DeviceInfo& device) {
  const Reduction reduction(fusion, device);
  Launches emitted;
  std::optional<Partials> left = start_on_simd_registers(reduction, emitted);
  while (!left || left->parts > 1) left = add_launch(reduction, left, emitted);
  return emitted;
}

}  // namespace pumice
