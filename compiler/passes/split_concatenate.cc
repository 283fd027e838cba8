#include "compiler/passes/steps.h"

namespace pumice {
namespace {

constexpr size_t kMostConcatenated = 64;

Value concatenation_of(std::span<const Value> parts, const Instruction& model, Builder& builder) {
  const int64_t dimension = model.dims_attr()[0];
  Shape shape = model.shape();
  shape.dims[dimension] = 0;
  for (Value part : parts) shape.dims[dimension] += part.dims()[dimension];
  return builder.add_value(Op::kConcatenate, {parts.begin(), parts.end()}, std::move(shape), model.attributes);
}

}  // namespace

std::optional<Values> split_concatenate(const Instruction& concatenate, Builder& builder) {
  if (concatenate.operands.size() <= kMostConcatenated) return std::nullopt;
  Values level = concatenate.operands;
  while (level.size() > 1) {
    const Values parts = std::exchange(level, {});
    for (size_t first = 0; first < parts.size(); first += kMostConcatenated) {
      const size_t count = std::min(kMostConcatenated, parts.size() - first);
      level.push_back(concatenation_of(std::span(parts).subspan(first, count), concatenate, builder));
    }
  }
  return level;
}

}  // namespace pumice
