#include "compiler/passes/simplify.h"

#include "compiler/passes/steps.h"

namespace pumice {
namespace {

// Frees an empty array's producer, be it a loop or a parameter, of its use.
bool detach_empty_operands(Instruction& instruction, Builder& builder) {
  bool changed = false;
  for (Value& operand : instruction.operands) {
    if (operand.op() == Op::kConstant || operand.shape().elements() > 0) continue;
    operand = builder.constant(Literal::from_bits(operand.dtype(), 0), operand.dims());
    changed = true;
  }
  return changed;
}

std::optional<Values> as_results(std::optional<Value> value) {
  if (!value) return std::nullopt;
  return Values{*value};
}

// A reduction over dimensions of size 1, as gradients of broadcasts have, applies its one operation once.
std::optional<Value> simplify_reduce(const Instruction& reduce, Builder& builder) {
  const Computation& combiner = *reduce.regions[0];
  const Instruction& root = *combiner.returned()[0].def;
  const Shape& shape = reduce.shape();
  if (reduce.shapes.size() > 1 || reduce.operands[0].shape().elements() != shape.elements() ||
      !is_elementwise(root.op) || root.operands != combiner.parameters()) {
    return std::nullopt;
  }
  const Values operands = {builder.broadcast(reduce.operands[1], shape.dims, {}),
                           builder.reshape(reduce.operands[0], shape.dims)};
  return builder.add_value(root.op, operands, shape, root.attributes);
}

std::optional<Values> apply_rules(Instruction& instruction, Builder& builder) {
  if (auto results = simplify_empty(instruction, builder)) return results;
  if (is_elementwise(instruction.op)) return as_results(simplify_elementwise(instruction, builder));
  if (op_class(instruction.op) == OpClass::kMover) return as_results(simplify_mover(instruction, builder));
  switch (instruction.op) {
    case Op::kDynamicUpdateSlice:
      if (instruction.operands[1].shape() == instruction.shape()) return Values{instruction.operands[1]};
      return std::nullopt;
    case Op::kReduce: return as_results(simplify_reduce(instruction, builder));
    case Op::kReduceWindow: return recognise_scan(instruction, builder);
    case Op::kCase: return simplify_case(instruction, builder);
    case Op::kWhile: return simplify_while(instruction, builder);
    default: return std::nullopt;
  }
}

}  // namespace

// Constants go into a region before it is simplified, and its owner is looked at after. So one walk carries constants
// down through nested loops, and their invariants up.
bool simplify(Computation& root) {
  bool changed = false;
  const bool replaced = rewrite(root, [&](Instruction& instruction, Builder& builder) {
    changed |= detach_empty_operands(instruction, builder);
    if (instruction.op == Op::kWhile || instruction.op == Op::kCase) changed |= sink_captures(instruction);
    for (const auto& region : instruction.regions) changed |= simplify(*region);
    return apply_rules(instruction, builder);
  });
  return changed || replaced;
}

void remove_empty_arrays(Computation& root) {
  for_each_computation(root, [](Computation& computation) {
    rewrite(computation, [](Instruction& instruction, Builder& builder) {
      detach_empty_operands(instruction, builder);
      return simplify_empty(instruction, builder);
    });
  });
}

}  // namespace pumice
