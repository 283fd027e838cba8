#include <algorithm>
#include <unordered_map>

#include "compiler/passes/steps.h"

namespace pumice {
namespace {

constexpr int64_t kLeastPairedBytes = 256 << 10;  // A smaller state may suit a loop kernel.
constexpr size_t kLongestPairedBody = 200;

// Whether one kernel would make the state's next value from other places of the present one.
bool is_stencil(const Computation& body, int state) {
  const Value present = body.parameter(state);
  if (present.shape().bytes() < kLeastPairedBytes) return false;
  std::unordered_map<const Instruction*, bool> is_moved = {{present.def, false}};
  for (const auto& instruction : body.instructions) {
    const bool is_mover = op_class(instruction->op) == OpClass::kMover;
    if (!is_mover && !is_elementwise(instruction->op)) continue;
    for (Value operand : instruction->operands) {
      const auto found = is_moved.find(operand.def);
      if (found == is_moved.end()) continue;
      const bool moves = found->second || (is_mover && instruction->op != Op::kReshape);
      is_moved[instruction.get()] |= moves;
    }
  }
  return is_moved[body.returned()[state].def];
}

}  // namespace

std::optional<Values> pair_rounds(Instruction& loop, Builder& builder) {
  if (loop.op != Op::kWhile || loop.has_effects) return std::nullopt;
  const int64_t trips = loop.as<WhileAttrs>().trip_count.value_or(0);
  const Computation& body = *loop.regions[1];
  const auto is_control = [](const auto& each) { return op_class(each->op) == OpClass::kControl; };
  if (trips < 4 || body.instructions.size() > kLongestPairedBody ||
      std::ranges::any_of(body.instructions, is_control)) {
    return std::nullopt;
  }
  Dims stencils = iota_dims(std::ssize(loop.shapes));
  std::erase_if(stencils, [&](int64_t state) { return !is_stencil(body, static_cast<int>(state)); });
  if (stencils.empty()) return std::nullopt;

  const auto after_round = [&](Values passed, Builder& there) {
    std::ranges::copy(there.inline_region(body, passed), passed.begin());
    return passed;
  };
  auto pair = std::make_unique<Computation>();
  Builder inside(*pair, loop.origin);
  Values passed;
  for (Value operand : loop.operands) passed.push_back(inside.parameter(operand.shape()));
  passed = after_round(passed, inside);
  for (int64_t state : stencils) {
    passed[state] = inside.add_value(Op::kOptimizationBarrier, {passed[state]}, passed[state].shape());
  }
  inside.finish(inside.inline_region(body, passed));

  Instruction& paired = builder.add(Op::kWhile, trips % 2 == 1 ? after_round(loop.operands, builder) : loop.operands,
                                    loop.shapes, WhileAttrs{trips / 2});
  paired.add_region(loop.regions[0]->clone());
  paired.add_region(std::move(pair));
  return paired.results();
}

}  // namespace pumice
