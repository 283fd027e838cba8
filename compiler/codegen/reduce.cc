// Reductions: one launch, or where results are few and long, launches that each shorten the reduced axis.
#include <algorithm>
#include <bit>

#include "compiler/codegen/fields.h"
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

// The heroes of a fusion, as one reduction of several operands.
struct Reduction {
  Values inputs, initials, results;
  std::vector<DType> dtypes;
  std::vector<const Computation*> combiners;
  Dims kept_dims, reduced_dims;
  int64_t element_bytes = 0;  // An upper bound, in shared memory.
  bool commutative = true;
};

Reduction reduction_of(const Instruction& fusion) {
  Reduction reduction;
  for (const Instruction* hero : heroes_of(fusion)) {
    const int count = static_cast<int>(hero->shapes.size());
    for (int k = 0; k < count; ++k) {
      reduction.inputs.push_back(hero->operands[k]);
      reduction.initials.push_back(hero->operands[count + k]);
      reduction.results.push_back(hero->result(k));
      reduction.dtypes.push_back(hero->shapes[k].dtype);
      reduction.element_bytes += std::max(byte_width(hero->shapes[k].dtype), 8);
    }
    reduction.combiners.push_back(hero->regions[0].get());
    reduction.commutative = reduction.commutative && is_commutative(*hero->regions[0]);
    reduction.reduced_dims = hero->dims_attr();
  }
  std::ranges::sort(reduction.reduced_dims);
  reduction.kept_dims = other_dims(reduction.inputs[0].shape().rank(), reduction.reduced_dims);
  return reduction;
}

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

}  // namespace

Launches emit_reduce(const Instruction& fusion, const DeviceInfo& device) {
  const Reduction reduction = reduction_of(fusion);
  const std::vector<Dims> axes = {reduction.kept_dims, reduction.reduced_dims};
  const int64_t kept = reduction.results[0].shape().elements();
  const bool row_wise = KernelBuilder(fusion, device).fastest_axis(reduction.inputs, axes) == 1;

  Launches emitted;
  std::vector<BufferRef> partials;
  int64_t reduced = reduction.inputs[0].shape().elements() / kept;
  do {
    KernelBuilder kernel(fusion, device);
    const bool is_first = partials.empty();
    const Stage stage =
        plan_stage(device, row_wise, kept, reduced, is_first, reduction.element_bytes, kernel.hook_loop_steps());
    define_stage(kernel, stage, reduction.commutative);
    kernel.define("FROM_PARTIALS", !is_first);
    const ElementType element = kernel.element_type("Element", reduction.dtypes);
    kernel.combine_hook("combine", element, reduction.combiners);
    if (stage.shuffle_lanes > 1) kernel.shuffle_hook("shuffle_xor", element, "subgroup_shuffle_xor");
    if (is_first) {
      kernel.load_hook("load_input", element, reduction.inputs, {axes, row_wise ? 1 : 0, stage.width});
    } else {
      kernel.read_hook("read_partial", element, std::exchange(partials, {}));
    }
    if (stage.parts > 1) {
      for (DType dtype : reduction.dtypes)
        partials.push_back(emitted.add_scratch(kept * stage.parts * byte_width(dtype)));
      kernel.write_hook("write_partial", element, partials);
    } else {
      const View results{{iota_dims(reduction.results[0].shape().rank())}, 0, stage.kept_width()};
      kernel.load_hook("load_initial", element, reduction.initials, {});
      kernel.store_hook("store_result", element, reduction.results, results);
    }
    const int64_t groups = ceil_div(stage.kept * stage.parts, stage.group_size / stage.lanes);
    emitted.launches.push_back(
        kernel.finish({"reduce"}, stage.group_size, groups, kept * reduced * (fused_cost(fusion) + 2)));
    reduced = stage.parts;
  } while (reduced > 1);
  return emitted;
}

}  // namespace pumice
