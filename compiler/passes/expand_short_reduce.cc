#include "compiler/passes/regions.h"
#include "compiler/passes/steps.h"

namespace pumice {

std::optional<Values> expand_short_reduce(const Instruction& reduce, Builder& builder) {
  constexpr int64_t kMostTerms = 4, kFewestResults = 1 << 16;
  if (reduce.op != Op::kReduce || reduce.shapes.size() > 1 || reduce.dims_attr().size() != 1) return std::nullopt;
  const Value input = reduce.operands[0];
  const Shape& shape = reduce.shape();
  const int64_t dimension = reduce.dims_attr()[0], terms = input.dims()[dimension];
  if (terms > kMostTerms || shape.elements() < kFewestResults || input.dtype() != shape.dtype ||
      !is_elementwise_region(*reduce.regions[0])) {
    return std::nullopt;
  }
  Value total = builder.broadcast(reduce.operands[1], shape.dims, {});
  for (int64_t k = 0; k < terms; ++k) {
    const Value term = builder.reshape(builder.slice(input, dimension, k, k + 1), shape.dims);
    total = map_region(*reduce.regions[0], {total, term}, builder)[0];
  }
  return Values{total};
}

}  // namespace pumice
