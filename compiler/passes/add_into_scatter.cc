#include <algorithm>
#include <unordered_map>

#include "compiler/passes/steps.h"

namespace pumice {
namespace {

constexpr int64_t kFewestSparedElements = 1 << 16;

bool adds_to_zeros(const Instruction& scatter) {
  if (scatter.op != Op::kScatter || lone_operation(*scatter.regions[0]) != Op::kAdd) return false;
  const Shape& shape = scatter.shape();
  const Literal* start = splat_of(scatter.operands[0]);
  return start && std::ranges::count(start->bytes(), 0) == std::ssize(start->bytes()) &&
         start->dtype() == shape.dtype && shape.elements() >= kFewestSparedElements && byte_width(shape.dtype) >= 4;
}

}  // namespace

bool add_into_scatters(Computation& computation) {
  std::unordered_map<const Instruction*, int> uses;
  for (const auto& instruction : computation.instructions) {
    for (Value operand : instruction->operands) {
      if (adds_to_zeros(*operand.def)) ++uses[operand.def];
    }
  }
  if (uses.empty()) return false;
  return rewrite(computation, [&](Instruction& sum, Builder& builder) -> std::optional<Values> {
    for (int side = 0; sum.op == Op::kAdd && side < 2; ++side) {
      const Instruction& scatter = *sum.operands[side].def;
      if (uses[&scatter] != 1) continue;
      // The zeros are still added, for the sake of a -0.
      const Value start = builder.elementwise(Op::kAdd, {sum.operands[1 - side], scatter.operands[0]});
      Instruction& moved =
          Builder(computation, scatter.origin)
              .add(Op::kScatter, {start, scatter.operands[1], scatter.operands[2]}, scatter.shapes, scatter.attributes);
      moved.add_region(scatter.regions[0]->clone());
      return moved.results();
    }
    return std::nullopt;
  });
}

}  // namespace pumice
