// Kernels whose elements are independent: elementwise chains, movers, copies and slice updates.
#include <algorithm>

#include "compiler/codegen/excerpt.h"
#include "compiler/codegen/map_layout.h"
#include "compiler/codegen/templates.h"

namespace pumice {
namespace {

// Below this, threads are plentiful and a short kernel compiles sooner.
constexpr int64_t kFewestVectorisedElements = 1024;
// A CPU driver pays for each group that it starts. So a thread there takes several vectors, or a group many registers.
constexpr int64_t kMostCpuSteps = 16;
constexpr int kSimdRegistersInGroup = 16;
constexpr int kPartGroupSize = 128;

int64_t work_of(const Instruction& fusion, int64_t elements) {
  return elements * (fused_cost(fusion) + static_cast<int64_t>(fusion.operands.size()) + 1);
}

int vector_width(const Instruction& fusion, int64_t elements) {
  if (elements < kFewestVectorisedElements || fused_cost(fusion) > kHighestVectorisedCost) return 1;
  const bool has_narrow_result =
      std::ranges::any_of(fusion.shapes, [](const Shape& s) { return byte_width(s.dtype) < 4; });
  return has_narrow_result ? 8 : 4;
}

// Where neighbours in the operands lie along another dimension than the result's, a thread turns a tile in registers.
std::optional<Launches> emit_tiles(const Instruction& fusion, const DeviceInfo& device) {
  constexpr int kSide = KernelBuilder::kTileSide;
  const Shape& shape = fusion.shape();
  const auto transposes = [](const auto& member) { return member->op == Op::kTranspose; };
  if (shape.elements() < kFewestVectorisedElements * kSide || fused_cost(fusion) > kHighestVectorisedCost / kSide ||
      std::ranges::none_of(fusion.regions[0]->instructions, transposes)) {
    return std::nullopt;
  }
  KernelBuilder kernel(fusion, device);
  const Dims sides = non_unit_dims(shape.dims);
  std::vector<Dims> axes;
  for (int64_t d : sides) axes.push_back({d});
  const int64_t across = sides[kernel.fastest_axis({fusion.regions[0]->returned()[0]}, axes)], along = sides.back();
  if (across == along || shape.dims[across] % kSide != 0 || shape.dims[along] % kSide != 0) return std::nullopt;

  const int lanes = kernel.use_simd(shape.dims[along] % std::max(2 * device.simd_lanes(), 1) == 0);
  kernel.define("RUN", 1);
  kernel.define("STEPS", 1);
  kernel.define("HAS_TAIL", int64_t{0});
  kernel.map_tile_hook("map_vector", across, along, lanes);
  const int64_t tiles = shape.elements() / (lanes > 0 ? 2 * lanes * kSide : kSide * kSide);
  const int group_size = std::min(256, device.max_group_size);
  const int64_t groups = ceil_div(tiles * std::max(lanes, 1), group_size);
  Launch launch = kernel.finish({"loop"}, group_size, groups, work_of(fusion, shape.elements()));
  launch.parameters = offset_parameters(tiles);
  return Launches{{std::move(launch)}};
}

Launches emit_map(const Instruction& fusion, const DeviceInfo& device) {
  const int64_t elements = mapped_shape(fusion).elements();
  if (elements == 0) return {};
  KernelBuilder kernel(fusion, device);
  const int lanes = kernel.use_simd(elements >= kFewestVectorisedElements);
  const auto [view, row_length] =
      lanes > 0 ? simd_map_layout(fusion, lanes, kernel) : MapLayout{{.width = vector_width(fusion, elements)}};
  const int run = std::max(lanes, 1) * view.registers;
  const int64_t per_call = int64_t{run} * view.width;
  const int64_t calls = row_length > 0 ? elements / row_length * ceil_div(row_length, per_call) : elements / per_call;
  const int64_t threads = calls * std::max(lanes, 1), tail = row_length > 0 ? 0 : elements % per_call;

  const bool on_cpu = device.family == KernelFamily::kCpu;
  const int usual_size = lanes > 0 ? kSimdRegistersInGroup * lanes : threads <= 32 ? 32 : on_cpu ? 64 : 256;
  const int group_size = std::min(usual_size, device.max_group_size);
  const bool is_long = threads >= 4 * kMostCpuSteps * group_size * device.compute_units;
  const int64_t steps = on_cpu && lanes == 0 && is_long && kernel.hook_loop_steps() == 0 ? kMostCpuSteps : 1;

  kernel.define("RUN", row_length > 0 ? 1 : run);
  kernel.define("WIDTH", view.width);
  kernel.define("STEPS", steps);
  kernel.define("HAS_TAIL", tail > 0);
  kernel.map_hook("map_vector", view, row_length);
  if (tail > 0) kernel.map_hook("map_element", {});
  Launch launch = kernel.finish({"loop"}, group_size, ceil_div(threads, group_size * steps), work_of(fusion, elements));
  launch.parameters = offset_parameters(calls, tail);
  return {{std::move(launch)}};
}

// One element for each thread, so that the text is the same at every size.
Launch part_launch(const Instruction& part, const DeviceInfo& device, const KernelEntry& entry = {}) {
  KernelBuilder kernel(part, device);
  kernel.use_simd(false);
  kernel.define("STEPS", 1);
  kernel.define("HAS_TAIL", int64_t{0});
  kernel.map_hook("map_vector", {});
  const int64_t elements = part.shape().elements();
  const int group_size = std::min(kPartGroupSize, device.max_group_size);
  return kernel.finish({"loop"}, group_size, ceil_div(elements, group_size), work_of(part, elements), entry);
}

}  // namespace

std::optional<std::string> kernel_as_part(const Instruction& fusion, const DeviceInfo& device) {
  // A CPU gains more from vectors than from fewer launches.
  const bool has_vectors =
      device.family == KernelFamily::kCpu && fusion.shape().elements() >= kFewestVectorisedElements;
  if (has_vectors || needs_wide_offsets(fusion, device)) return std::nullopt;
  return part_launch(fusion, device).kernel.text;
}

// A group finds its part, whose addresses follow those of the parts before it.
Launches emit_parts(const Instruction& fusion, const DeviceInfo& device) {
  const Values& results = fusion.regions[0]->returned();
  const int64_t parts = fusion.as<FusionAttrs>().parts, count = std::ssize(results) / parts;
  Launch all;
  KernelEntry entry{"  uvec4 part = uvec4(0u, 0u, 0u, 0u);\n", "part.x + ", "GROUP_INDEX - part.y",
                    "uvec4(part.z, 0u, 0u, 0u)"};
  for (int64_t number = 0; number < parts; ++number) {
    const Excerpt part(fusion, {results.begin() + number * count, results.begin() + (number + 1) * count});
    entry.statements += fmt::format("  if (GROUP_INDEX >= {0}u) part = uvec4({1}u, {0}u, {2}u, 0u);\n", all.groups,
                                    all.arguments.size(), part.fusion.shape().elements());
    Launch launch = part_launch(part.fusion, device, entry);
    for (BufferUse use : launch.arguments) {
      if (use.buffer.kind == BufferRef::Kind::kResult) use.buffer.index += static_cast<int>(number * count);
      all.arguments.push_back(part.in_original(use));
    }
    all.kernel = std::move(launch.kernel);
    all.groups += launch.groups;
    all.work += launch.work;
  }
  return {{std::move(all)}};
}

Launches emit_loop(const Instruction& fusion, const DeviceInfo& device) {
  if (std::optional<Launches> tiled = emit_tiles(fusion, device)) return std::move(*tiled);
  return emit_map(fusion, device);
}

Launches emit_update_slice(const Instruction& fusion, const DeviceInfo& device) { return emit_map(fusion, device); }

}  // namespace pumice
