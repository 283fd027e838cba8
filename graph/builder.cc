#include "graph/builder.h"

#include <unordered_map>

namespace pumice {

Instruction& Builder::add(Op op, Values operands, std::vector<Shape> shapes, Attributes attributes) {
  auto instruction = std::make_unique<Instruction>();
  instruction->op = op;
  instruction->operands = std::move(operands);
  instruction->shapes = std::move(shapes);
  instruction->attributes = std::move(attributes);
  instruction->origin = origin_;
  return computation_->append(std::move(instruction));
}

Value Builder::add_value(Op op, Values operands, Shape shape, Attributes attributes) {
  return add(op, std::move(operands), {std::move(shape)}, std::move(attributes)).result();
}

Value Builder::parameter(Shape shape) { return add_value(Op::kParameter, {}, std::move(shape)); }

void Builder::finish(Values results) { add(Op::kReturn, std::move(results), {}); }

Values Builder::inline_region(const Computation& region, const Values& arguments) {
  std::unordered_map<Value, Value> mapped;
  const auto map_all = [&](Values values) {
    for (Value& value : values) value = mapped.at(value);
    return values;
  };
  for (int i = 0; i < arguments.size(); ++i) mapped[region.parameter(i)] = arguments[i];
  for (size_t i = arguments.size(); i + 1 < region.instructions.size(); ++i) {
    const Instruction& original = *region.instructions[i];
    Instruction& copy = computation_->append(clone_instruction(original));
    copy.operands = map_all(original.operands);
    for (int k = 0; k < copy.shapes.size(); ++k) mapped[original.result(k)] = copy.result(k);
  }
  return map_all(region.returned());
}

Value Builder::constant(const Literal& literal, Dims dims) {
  return add_value(Op::kConstant, {}, {literal.dtype(), std::move(dims)}, literal);
}

Value Builder::zeros(const Shape& shape) { return constant(Literal::from_bits(shape.dtype, 0), shape.dims); }

Value Builder::integer_like(Value model, int64_t number) {
  return constant(Literal::from_integer(model.dtype(), number), model.dims());
}

Value Builder::iota(Shape shape, int64_t dimension) {
  return add_value(Op::kIota, {}, std::move(shape), DimsAttrs{{dimension}});
}

Value Builder::elementwise(Op op, Values operands) {
  Shape shape = operands.back().shape();
  return add_value(op, std::move(operands), std::move(shape));
}

Value Builder::compare(Direction direction, Value lhs, Value rhs) {
  return add_value(Op::kCompare, {lhs, rhs}, {DType::kBool, lhs.dims()}, CompareAttrs{direction});
}

Value Builder::complex(Value real, Value imag) {
  return add_value(Op::kComplex, {real, imag}, {complex_type(real.dtype()), real.dims()});
}

Value Builder::real(Value operand) {
  return add_value(Op::kReal, {operand}, {part_type(operand.dtype()), operand.dims()});
}

Value Builder::imag(Value operand) {
  return add_value(Op::kImag, {operand}, {part_type(operand.dtype()), operand.dims()});
}

Value Builder::convert(Value operand, DType dtype) {
  if (operand.dtype() == dtype) return operand;
  return add_value(Op::kConvert, {operand}, {dtype, operand.dims()});
}

Value Builder::reshape(Value operand, Dims dims) {
  if (operand.dims() == dims) return operand;
  return add_value(Op::kReshape, {operand}, {operand.dtype(), std::move(dims)});
}

Value Builder::broadcast(Value operand, Dims dims, Dims operand_to_result) {
  if (operand.dims() == dims && operand_to_result == iota_dims(operand.shape().rank())) return operand;
  return add_value(Op::kBroadcastInDim, {operand}, {operand.dtype(), std::move(dims)},
                   DimsAttrs{std::move(operand_to_result)});
}

Value Builder::transpose(Value operand, Dims permutation) {
  if (permutation == iota_dims(operand.shape().rank())) return operand;
  Shape shape{operand.dtype(), pick(operand.dims(), permutation)};
  return add_value(Op::kTranspose, {operand}, std::move(shape), DimsAttrs{std::move(permutation)});
}

Value Builder::slice(Value operand, int64_t dimension, int64_t start, int64_t limit) {
  Shape shape = operand.shape();
  if (limit - start == shape.dims[dimension]) return operand;
  SliceAttrs bounds{Dims(shape.rank(), 0), shape.dims, Dims(shape.rank(), 1)};
  bounds.starts[dimension] = start;
  bounds.limits[dimension] = limit;
  shape.dims[dimension] = limit - start;
  return add_value(Op::kSlice, {operand}, std::move(shape), std::move(bounds));
}

Value with_combiner(Instruction& reduction, Op op) {
  const Shape scalar{reduction.shape().dtype};
  Builder combiner(reduction.add_region(std::make_unique<Computation>()), reduction.origin);
  combiner.finish({combiner.elementwise(op, {combiner.parameter(scalar), combiner.parameter(scalar)})});
  return reduction.result();
}

}  // namespace pumice
