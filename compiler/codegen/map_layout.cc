#include "compiler/codegen/map_layout.h"

#include <set>

#include "compiler/codegen/sizing.h"

namespace pumice {
namespace {

constexpr size_t kMostRowLengths = 4;  // Each is tried.
// Beside a register's load of neighbours.
constexpr int64_t kStepsPerLoad = 4, kLoadsPerStore = 4, kLoadsPerNarrowStore = 12;
// A driver's time to compile grows with the square of a kernel's loads.
constexpr int kMostLoadsToRepeat = 24;

// The lengths of the rows that the fusion's movers may tell apart, longest first.
auto row_lengths(const Instruction& fusion) {
  const int64_t elements = mapped_shape(fusion).elements();
  std::set<int64_t, std::greater<>> lengths;
  for (const auto& member : fusion.regions[0]->instructions) {
    const bool moves = op_class(member->op) == OpClass::kMover && member->op != Op::kReshape;
    if (!moves || member->shape().elements() != elements) continue;
    const Dims& dims = member->shape().dims;
    for (size_t d = 0; d < dims.size(); ++d) lengths.insert(product(std::span(dims).subspan(d)));
  }
  lengths.erase(1);
  lengths.erase(elements);
  while (lengths.size() > kMostRowLengths) lengths.erase(lengths.begin());
  return lengths;
}

// The usual one first. Each has one register.
std::vector<MapLayout> possible_layouts(const Instruction& fusion, int lanes, int in_word) {
  const int64_t cost = fused_cost(fusion);
  const int usual_width = cost > kHighestVectorisedCost ? 1 : in_word;
  std::vector<MapLayout> layouts = {{{.width = usual_width, .lanes = lanes}}};
  for (int64_t length : row_lengths(fusion)) {
    if (length < lanes && cost * length <= kHighestVectorisedCost) {
      layouts.push_back({{.width = static_cast<int>(length), .lanes = lanes}});
    }
    for (int width : std::set{1, usual_width}) {
      if (length % width == 0 && length / width >= lanes) layouts.push_back({{.width = width, .lanes = lanes}, length});
    }
  }
  return layouts;
}

}  // namespace

MapLayout simd_map_layout(const Instruction& fusion, int lanes, KernelBuilder& kernel) {
  const auto bytes_of = [](const Shape& shape) { return byte_width(shape.dtype); };
  const int in_word = std::max(4 / bytes_of(std::ranges::min(fusion.shapes, {}, bytes_of)), 1);
  const int64_t steps = fused_cost(fusion);
  const auto cost_of_element = [&](const MapLayout& layout) {
    const int64_t width = layout.view.width, run = lanes * width;
    const int64_t stores = width % in_word == 0 ? width / in_word * kLoadsPerStore : width * kLoadsPerNarrowStore;
    const int64_t of_run =
        kernel.map_load_cost(layout.view, layout.row_length) + steps * width / kStepsPerLoad + stores;
    const int64_t length = layout.row_length > 0 ? layout.row_length : run;
    return static_cast<double>(of_run * ceil_div(length, run)) / static_cast<double>(length);
  };
  const std::vector<MapLayout> layouts = possible_layouts(fusion, lanes, in_word);
  std::vector<double> costs;
  if (layouts.size() > 1) std::ranges::transform(layouts, std::back_inserter(costs), cost_of_element);
  MapLayout best = layouts[std::ranges::min_element(costs) - costs.begin()];

  // Two registers of words can be stored as one.
  const int width = best.view.width;
  const bool is_light = width == 1 && steps <= kHighestVectorisedCost / 2;
  const bool loads_much = kernel.map_load_cost(best.view, best.row_length) > kMostLoadsToRepeat;
  const int most = loads_much || steps > kHighestVectorisedCost || width > 4 ? 1 : is_light ? 4 : 2;
  best.view.registers = best.row_length > 0 ? registers_for_row(best.row_length / width, lanes, most) : most;
  return best;
}

}  // namespace pumice
