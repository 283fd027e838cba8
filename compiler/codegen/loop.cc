// Kernels whose elements are independent: elementwise chains, movers, copies and slice updates.
#include <algorithm>

#include "compiler/codegen/kernel_builder.h"
#include "compiler/codegen/templates.h"

namespace pumice {
namespace {

// Below this, threads are plentiful and a short kernel compiles sooner.
constexpr int64_t kFewestVectorisedElements = 1024;
// Above this, arithmetic hides the cost of narrow loads, and copies of it only slow the driver's compiler.
constexpr int64_t kHighestVectorisedCost = 160;
// A CPU driver pays for each group that it starts, so a thread there takes several vectors.
constexpr int64_t kMostCpuSteps = 16;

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
  constexpr int kSide = KernelBuilder::kTileSide, kTile = kSide * kSide;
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

  for (const char* name : {"LANES", "STEPS"}) kernel.define(name, 1);
  kernel.define("HAS_TAIL", int64_t{0});
  kernel.map_tile_hook("map_vector", across, along);
  const int64_t tiles = shape.elements() / kTile;
  const int group_size = std::min(256, device.max_group_size);
  Launch launch = kernel.finish({"loop"}, group_size, ceil_div(tiles, group_size), work_of(fusion, shape.elements()));
  launch.parameters = offset_parameters(tiles);
  return Launches{{std::move(launch)}};
}

Launches emit_map(const Instruction& fusion, const DeviceInfo& device, int64_t elements) {
  if (elements == 0) return {};
  KernelBuilder kernel(fusion, device);
  const int width = vector_width(fusion, elements);
  const int64_t vectors = elements / width;
  const bool on_cpu = device.family == KernelFamily::kCpu;
  const int group_size = vectors <= 32 ? 32 : std::min(on_cpu ? 64 : 256, device.max_group_size);
  const bool is_long = vectors >= 4 * kMostCpuSteps * group_size * device.compute_units;
  const int64_t steps = on_cpu && is_long && kernel.hook_loop_steps() == 0 ? kMostCpuSteps : 1;

  const bool by_lane = steps > 1 && device.merges_uniform_loads && !kernel.has_wide_offsets() &&
                       device.subgroup_size * width <= group_size;  // One group takes the tail.
  const int lanes = by_lane ? device.subgroup_size : 1;
  const int64_t tail = elements % (width * lanes);

  kernel.define("LANES", lanes);
  kernel.define("WIDTH", width);
  kernel.define("STEPS", steps);
  kernel.define("HAS_TAIL", tail > 0);
  kernel.map_hook("map_vector", width, lanes);
  if (tail > 0) kernel.map_hook("map_element", 1);
  Launch launch = kernel.finish({"loop"}, group_size, ceil_div(vectors, group_size * steps), work_of(fusion, elements));
  launch.parameters = offset_parameters(vectors / lanes, tail);
  return {{std::move(launch)}};
}

}  // namespace

Launches emit_loop(const Instruction& fusion, const DeviceInfo& device) {
  if (std::optional<Launches> tiled = emit_tiles(fusion, device)) return std::move(*tiled);
  return emit_map(fusion, device, fusion.shape().elements());
}

Launches emit_update_slice(const Instruction& fusion, const DeviceInfo& device) {
  return emit_map(fusion, device, heroes_of(fusion)[0]->operands[1].shape().elements());
}

}  // namespace pumice
