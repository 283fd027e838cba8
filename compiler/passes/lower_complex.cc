#include "compiler/passes/lower_complex.h"

#include <algorithm>

namespace pumice {
namespace {

// Up to this many products, in all or in each of a batch, a matmul's tiles save less than its two extra launches cost.
constexpr int64_t kFewProducts = 1 << 15;
constexpr int64_t kFewProductsInMatrix = 512;

Value stack(Value first, Value second, int64_t position, Builder& builder) {
  Shape shape = first.shape();
  shape.dims.insert(shape.dims.begin() + position, 1);
  Values layers = {builder.reshape(first, shape.dims), builder.reshape(second, shape.dims)};
  shape.dims[position] = 2;
  return builder.add_value(Op::kConcatenate, std::move(layers), std::move(shape), DimsAttrs{{position}});
}

// One operand of a product, with its share of the attributes.
struct Factor {
  Value value;
  Dims& batch;
  Dims& contracting;

  Dims free() const { return other_dims(value.shape().rank(), concat(batch, contracting)); }

  // A new dimension follows the last of its kind, so that the two are walked as one.
  int64_t position_after(const Dims& kind) const { return kind.empty() ? value.shape().rank() : kind.back() + 1; }

  void make_room(int64_t position) {
    for (Dims* list : {&batch, &contracting}) {
      for (int64_t& d : *list) d += d >= position ? 1 : 0;
    }
  }

  void contract_parts(Value first, Value second, Builder& builder) {
    const int64_t position = position_after(contracting);
    value = stack(first, second, position, builder);
    make_room(position);
    contracting.push_back(position);
  }
};

// One kernel, with the sum's dimensions last.
Value multiply_and_sum(const Instruction& dot, const Factor& lhs, const Factor& rhs, Builder& builder) {
  const DType dtype = dot.shape().dtype;
  const Dims dims = concat(dot.shape().dims, pick(lhs.value.dims(), lhs.contracting));
  int64_t next_free = std::ssize(lhs.batch);
  const auto spread = [&](const Factor& factor) {
    Dims targets(factor.value.shape().rank());
    for (int64_t k = 0; k < factor.batch.size(); ++k) targets[factor.batch[k]] = k;
    for (int64_t d : factor.free()) targets[d] = next_free++;
    for (int64_t k = 0; k < factor.contracting.size(); ++k) targets[factor.contracting[k]] = dot.shape().rank() + k;
    return builder.broadcast(builder.convert(factor.value, dtype), dims, std::move(targets));
  };
  const Value products = builder.elementwise(Op::kMultiply, {spread(lhs), spread(rhs)});
  Instruction& sum = builder.add(Op::kReduce, {products, builder.constant(Literal::from_bits(dtype, 0))}, {dot.shape()},
                                 DimsAttrs{other_dims(std::ssize(dims), iota_dims(dot.shape().rank()))});
  return with_combiner(sum, Op::kAdd);
}

bool has_few_products(const Instruction& dot, const Factor& lhs) {
  const Dims& dims = lhs.value.dims();
  const int64_t batches = product(pick(dims, lhs.batch));
  const int64_t most = std::max(kFewProducts / batches, kFewProductsInMatrix);
  return dot.shape().elements() / batches <= most / product(pick(dims, lhs.contracting));
}

}  // namespace

Value stack_parts(Value complex, int64_t position, Builder& builder) {
  const Value real = builder.real(complex);
  return stack(real, builder.imag(complex), position, builder);
}

Value unstack_parts(Value parts, int64_t position, Builder& builder) {
  Dims dims = parts.dims();
  dims.erase(dims.begin() + position);
  const Value real = builder.reshape(builder.slice(parts, position, 0, 1), dims);
  return builder.complex(real, builder.reshape(builder.slice(parts, position, 1, 2), dims));
}

bool is_complex_dot(const Instruction& instruction) {
  return instruction.op == Op::kDotGeneral &&
         (is_complex(instruction.operands[0].dtype()) || is_complex(instruction.shape().dtype));
}

// Each element a + i b of the larger operand becomes the row (a, b), and each c + i d of the smaller the matrix
// ((c, d), (-d, c)). Their product is the row of the two parts, in as many steps as the complex one takes.
Value lower_complex_dot(const Instruction& dot, Builder& builder) {
  DotAttrs attrs = dot.as<DotAttrs>();
  const DType result = dot.shape().dtype;
  if (!is_complex(dot.operands[0].dtype())) {
    return builder.convert(
        builder.add_value(Op::kDotGeneral, dot.operands, {part_type(result), dot.shape().dims}, attrs), result);
  }
  Factor lhs{dot.operands[0], attrs.lhs_batch, attrs.lhs_contracting};
  Factor rhs{dot.operands[1], attrs.rhs_batch, attrs.rhs_contracting};
  if (is_complex(result) && has_few_products(dot, lhs)) return multiply_and_sum(dot, lhs, rhs, builder);

  const bool lhs_is_smaller = lhs.value.shape().elements() < rhs.value.shape().elements();
  Factor& smaller = lhs_is_smaller ? lhs : rhs;
  Factor& larger = lhs_is_smaller ? rhs : lhs;
  const int64_t parts_in_result = dot.shape().rank() - (lhs_is_smaller ? std::ssize(rhs.free()) : 0);

  const Value a = builder.real(larger.value);
  larger.contract_parts(a, builder.imag(larger.value), builder);

  const Value c = builder.real(smaller.value);
  const Value d = builder.imag(smaller.value);
  const int64_t column = smaller.position_after(smaller.free());
  smaller.value = stack(c, d, column, builder);
  smaller.make_room(column);
  smaller.contract_parts(smaller.value, stack(builder.elementwise(Op::kNegate, {d}), c, column, builder), builder);

  Shape parts{is_complex(result) ? part_type(result) : c.dtype(), dot.shape().dims};
  parts.dims.insert(parts.dims.begin() + parts_in_result, 2);
  const Value product = builder.add_value(Op::kDotGeneral, {lhs.value, rhs.value}, std::move(parts), attrs);
  return builder.convert(unstack_parts(product, parts_in_result, builder), result);
}

}  // namespace pumice
