// A product that outgrows the matmul kernels becomes a reduction, which reads its operands through broadcasts.
#include <algorithm>

#include "compiler/matmul_limits.h"
#include "compiler/passes/steps.h"
#include "graph/limits.h"

namespace pumice {
namespace {

Dims free_dims(Value operand, const Dims& batch, const Dims& contracting) {
  return other_dims(operand.shape().rank(), concat(batch, contracting));
}

// Floats are summed in f32 at least.
DType sum_type(const Instruction& dot) {
  const DType result = dot.shape().dtype;
  if (!is_float(result)) return result;
  const bool is_wide = std::ranges::count(dot.operands, DType::kF64, &Value::dtype) > 0 || result == DType::kF64;
  return is_wide ? DType::kF64 : DType::kF32;
}

// The operand among the dimensions [batch, left free, right free, contracting], its own free ones from `first_free`.
Value spread(Value operand, const Dims& batch, const Dims& contracting, int64_t first_free, const Shape& terms,
             Builder& builder) {
  const Dims free = free_dims(operand, batch, contracting);
  Dims places = iota_dims(std::ssize(batch));
  for (int64_t k = 0; k < free.size(); ++k) places.push_back(first_free + k);
  for (int64_t k = std::ssize(contracting); k > 0; --k) places.push_back(terms.rank() - k);
  const Value ordered = builder.transpose(operand, concat(concat(batch, free), contracting));
  return builder.broadcast(builder.convert(ordered, terms.dtype), terms.dims, places);
}

}  // namespace

bool is_long_dot(const Instruction& dot, const DeviceInfo& device) {
  if (dot.op != Op::kDotGeneral) return false;
  const auto& dims = dot.as<DotAttrs>();
  const Value lhs = dot.operands[0], rhs = dot.operands[1];
  const int64_t batches = product(pick(lhs.dims(), dims.lhs_batch));
  const int64_t depth = product(pick(lhs.dims(), dims.lhs_contracting));
  const int64_t rows = product(pick(lhs.dims(), free_dims(lhs, dims.lhs_batch, dims.lhs_contracting)));
  const int64_t columns = product(pick(rhs.dims(), free_dims(rhs, dims.rhs_batch, dims.rhs_contracting)));
  return outgrows_matmul(batches, rows, columns, depth, device);
}

Value lower_long_dot(const Instruction& dot, Builder& builder) {
  const auto& dims = dot.as<DotAttrs>();
  const Value lhs = dot.operands[0], rhs = dot.operands[1];
  const Dims summed = pick(lhs.dims(), dims.lhs_contracting);
  const Shape terms{sum_type(dot), concat(dot.shape().dims, summed)};
  if (product(summed) > kMaxElements / dot.shape().elements()) {
    fail_at(dot, Code::kResourceExhausted, "it has more than 2^48 products");
  }
  const int64_t first_row = std::ssize(dims.lhs_batch), first_column = lhs.shape().rank() - std::ssize(summed);
  const Value left = spread(lhs, dims.lhs_batch, dims.lhs_contracting, first_row, terms, builder);
  const Value right = spread(rhs, dims.rhs_batch, dims.rhs_contracting, first_column, terms, builder);
  const Values operands = {builder.elementwise(Op::kMultiply, {left, right}),
                           builder.constant(Literal::from_bits(terms.dtype, 0))};
  Instruction& sum = builder.add(Op::kReduce, operands, {{terms.dtype, dot.shape().dims}},
                                 DimsAttrs{other_dims(terms.rank(), iota_dims(dot.shape().rank()))});
  return builder.convert(with_combiner(sum, Op::kAdd), dot.shape().dtype);
}

}  // namespace pumice
