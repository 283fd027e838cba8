#include "compiler/codegen/fields.h"

#include <algorithm>

namespace pumice {

bool is_commutative(const Computation& combiner) {
  const Instruction& root = *combiner.returned()[0].def;
  const auto ops = {Op::kAdd, Op::kMultiply, Op::kMaximum, Op::kMinimum, Op::kAnd, Op::kOr, Op::kXor};
  return std::ranges::count(ops, root.op) > 0 && std::ranges::is_permutation(root.operands, combiner.parameters());
}

std::vector<DType> result_dtypes(const Instruction& hero) {
  std::vector<DType> dtypes;
  for (const Shape& shape : hero.shapes) dtypes.push_back(shape.dtype);
  return dtypes;
}

Values operands_from(const Instruction& hero, size_t first) {
  return {hero.operands.begin() + first, hero.operands.begin() + first + hero.shapes.size()};
}

std::vector<BufferRef> result_buffers(const KernelBuilder& kernel, const Instruction& hero) {
  std::vector<BufferRef> buffers;
  for (int k = 0; k < hero.shapes.size(); ++k) buffers.push_back(kernel.result_buffer(k));
  return buffers;
}

std::vector<BufferRef> add_scratch_fields(Launches& launches, const Instruction& hero, int64_t elements) {
  std::vector<BufferRef> buffers;
  for (const Shape& shape : hero.shapes) buffers.push_back(launches.add_scratch(elements * byte_width(shape.dtype)));
  return buffers;
}

int64_t shared_element_bytes(const Instruction& hero) {
  int widest = 4;
  for (const Shape& shape : hero.shapes) widest = std::max(widest, byte_width(shape.dtype));
  return widest * std::ssize(hero.shapes);
}

Lines::Lines(const Dims& dims, int64_t dimension)
    : axes{iota_dims(dimension), {dimension}, other_dims(std::ssize(dims), iota_dims(dimension + 1))},
      outer(product(pick(dims, axes[0]))),
      length(dims[dimension]),
      inner(product(pick(dims, axes[2]))) {}

void Lines::define(KernelBuilder& kernel) const {
  kernel.define_offset("LINES", count());
  kernel.define_offset("LENGTH", length);
  kernel.define_offset("INNER", inner);
}

}  // namespace pumice
