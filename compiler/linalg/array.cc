#include "compiler/linalg/array.h"

#include <cstring>

#include "graph/float_format.h"

namespace pumice::linalg {
namespace {

Values values_of(const Arrays& arrays) {
  Values values;
  for (Array array : arrays) values.push_back(array.value());
  return values;
}

}  // namespace

Array Array::filled(double number, const Dims& dims) const {
  const DType part = part_type(dtype());
  const Literal literal = is_float(part) ? Literal::from_bits(part, encode_float(part, number).value())
                                         : Literal::from_integer(part, static_cast<int64_t>(number));
  return wrap(builder_->constant(literal, dims)).to(dtype());
}

Array Array::filled_with_nan() const {
  const DType part = part_type(dtype());
  const uint64_t bits = part == DType::kF32 ? 0x7fc00000 : 0x7ff8000000000000;
  const Array nan = wrap(builder_->constant(Literal::from_bits(part, bits), dims()));
  return is_complex(dtype()) ? complex_of(nan, nan) : nan;
}

Array Array::identity(int64_t rows, int64_t columns) const {
  const Array zeros = filled(0, {batch(), rows, columns});
  return select(equal(zeros.index(kRows), zeros.index(kColumns)), zeros.filled(1), zeros);
}

Array Array::index(int64_t dimension) const { return wrap(builder_->iota({DType::kI32, dims()}, dimension)); }

// A splat would be written into the kernels' text, so the number comes with another.
Array Array::run_time_integer(int64_t number) const {
  const int32_t pair[] = {static_cast<int32_t>(number), -1};
  std::vector<uint8_t> bytes(sizeof(pair));
  std::memcpy(bytes.data(), pair, sizeof(pair));
  return wrap(builder_->constant({DType::kI32, std::move(bytes)}, {2})).slice(0, 0, 1).reshaped({});
}

Array Array::slice(int64_t dimension, int64_t first, int64_t end) const {
  return wrap(builder_->slice(value_, dimension, first, end));
}

Values Array::starts(int64_t dimension, Array first) const {
  Values starts(dims().size(), first.filled(0).value());
  starts[dimension] = first.value();
  return starts;
}

Array Array::slice(int64_t dimension, Array first, int64_t count) const {
  Values operands = starts(dimension, first);
  operands.insert(operands.begin(), value_);
  Shape shape = value_.shape();
  shape.dims[dimension] = count;
  return wrap(builder_->add_value(Op::kDynamicSlice, std::move(operands), std::move(shape)));
}

Array Array::rows_at(Array indices) const {
  GatherAttrs attrs{.offset_dims = other_dims(std::ssize(dims()), Dims{0, kRows}),
                    .collapsed_slice_dims = {kRows},
                    .operand_batching_dims = {0},
                    .start_indices_batching_dims = {0},
                    .start_index_map = {kRows},
                    .index_vector_dim = 2,
                    .slice_sizes = dims()};
  attrs.slice_sizes[0] = attrs.slice_sizes[kRows] = 1;
  Shape shape = value_.shape();
  shape.dims[kRows] = indices.rows();
  return wrap(builder_->add_value(Op::kGather, {value_, indices.value()}, std::move(shape), std::move(attrs)));
}

Array Array::overwritten(int64_t dimension, Array first, Array part) const {
  Values operands = starts(dimension, first);
  operands.insert(operands.begin(), {value_, part.value()});
  return wrap(builder_->add_value(Op::kDynamicUpdateSlice, std::move(operands), value_.shape()));
}

Array Array::padded(int64_t dimension, int64_t before, int64_t after, double number) const {
  const Dims none(dims().size(), 0);
  PadAttrs attrs{none, none, none};
  attrs.low[dimension] = before;
  attrs.high[dimension] = after;
  Shape shape = value_.shape();
  shape.dims[dimension] += before + after;
  return wrap(builder_->add_value(Op::kPad, {value_, filled(number, {}).value()}, std::move(shape), std::move(attrs)));
}

Array Array::reshaped(Dims dims) const { return wrap(builder_->reshape(value_, std::move(dims))); }

Array Array::permuted(Dims permutation) const { return wrap(builder_->transpose(value_, std::move(permutation))); }

Array Array::reversed(Dims dimensions) const {
  return wrap(builder_->add_value(Op::kReverse, {value_}, value_.shape(), DimsAttrs{std::move(dimensions)}));
}

Array Array::spread(const Dims& dims, Dims dimensions) const {
  return wrap(builder_->broadcast(value_, dims, std::move(dimensions)));
}

Array Array::diagonal() const {
  const int64_t count = std::min(rows(), columns());
  const int64_t elements = rows() * columns();
  const SliceAttrs bounds{{0, 0}, {batch(), std::min(count * (columns() + 1), elements)}, {1, columns() + 1}};
  return wrap(
      builder_->add_value(Op::kSlice, {reshaped({batch(), elements}).value()}, {dtype(), {batch(), count}}, bounds));
}

Array Array::to(DType dtype) const { return wrap(builder_->convert(value_, dtype)); }

Array Array::real() const { return wrap(builder_->real(value_)); }

Array Array::conjugated() const {
  return is_complex(dtype()) ? complex_of(real(), wrap(builder_->imag(value_)).map(Op::kNegate)) : *this;
}

Array Array::map(Op op) const {
  return wrap(builder_->add_value(op, {value_}, {op == Op::kIsFinite ? DType::kBool : dtype(), dims()}));
}

Array Array::with(Op op, Array other) const { return wrap(builder_->elementwise(op, {value_, other.value()})); }

Array Array::compared(Direction direction, Array other) const {
  return wrap(builder_->compare(direction, value_, other.value()));
}

Array Array::scaled(Array factors, Dims dimensions) const {
  const Array all = factors.spread(dims(), std::move(dimensions));
  return is_complex(dtype()) ? complex_of(real() * all, wrap(builder_->imag(value_)) * all) : *this * all;
}

Array Array::largest_parts() const {
  Array parts = real().map(Op::kAbs);
  if (is_complex(dtype())) parts = parts.with(Op::kMaximum, wrap(builder_->imag(value_)).map(Op::kAbs));
  Instruction& reduce = builder_->add(Op::kReduce, {parts.value(), parts.filled(0, {}).value()},
                                      {{parts.dtype(), {batch()}}}, DimsAttrs{{kRows, kColumns}});
  return wrap(with_combiner(reduce, Op::kMaximum));
}

Array Array::stored() const { return wrap(builder_->add_value(Op::kOptimizationBarrier, {value_}, value_.shape())); }

Array select(Array condition, Array if_true, Array if_false) {
  Builder& builder = condition.builder();
  return {builder, builder.elementwise(Op::kSelect, values_of({condition, if_true, if_false}))};
}

Array complex_of(Array real, Array imaginary) {
  return {real.builder(), real.builder().complex(real.value(), imaginary.value())};
}

Array join(int64_t dimension, const Arrays& parts) {
  Builder& builder = parts[0].builder();
  Shape shape = parts[0].value().shape();
  for (size_t k = 1; k < parts.size(); ++k) shape.dims[dimension] += parts[k].dims()[dimension];
  return {builder, builder.add_value(Op::kConcatenate, values_of(parts), std::move(shape), DimsAttrs{{dimension}})};
}

Array matmul(Array lhs, Array rhs) {
  const DotAttrs attrs{{0}, {0}, {kColumns}, {kRows}, Precision::kHighest};
  const Shape shape{lhs.dtype(), {lhs.batch(), lhs.rows(), rhs.columns()}};
  return {lhs.builder(), lhs.builder().add_value(Op::kDotGeneral, {lhs.value(), rhs.value()}, shape, attrs)};
}

Arrays run_kernel(Routine routine, const Arrays& operands, unsigned options) {
  Builder& builder = operands[0].builder();
  const Values values = values_of(operands);
  const Sizes sizes = sizes_of(routine, values);
  std::vector<Shape> shapes;
  for (const Port& port : routine_info(routine).results) shapes.push_back(sizes.shape_of(port));
  Arrays results;
  for (Value result : builder.add(Op::kLinalg, values, shapes, LinalgAttrs{routine, options | kAsKernel}).results()) {
    results.emplace_back(builder, result);
  }
  return results;
}

}  // namespace pumice::linalg
