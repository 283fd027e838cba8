#include "compiler/passes/regions.h"
#include "compiler/passes/steps.h"

namespace pumice {

std::optional<Values> widen_sum(const Instruction& instruction, Builder& builder) {
  const Op op = instruction.op;
  if (op != Op::kReduce && op != Op::kReduceWindow && op != Op::kScan) return std::nullopt;
  const std::optional<Op> step = lone_operation(*instruction.regions[0]);
  if (step != Op::kAdd && step != Op::kMultiply) return std::nullopt;
  const Shape& shape = instruction.shape();
  if (!is_float(shape.dtype) || bit_width(shape.dtype) >= 32) return std::nullopt;

  Values operands;
  for (Value operand : instruction.operands) operands.push_back(builder.convert(operand, DType::kF32));
  Instruction& wide = builder.add(op, operands, {{DType::kF32, shape.dims}}, instruction.attributes);
  return Values{builder.convert(with_combiner(wide, *step), shape.dtype)};
}

}  // namespace pumice
