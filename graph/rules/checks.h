// What the rules of the operations are written in.
#pragma once

#include "graph/graph.h"

namespace pumice::rules {

using Shapes = std::vector<Shape>;

template <typename... Args>
void require(bool condition, fmt::format_string<Args...> rule, Args&&... args) {
  if (!condition) fail(Code::kInvalidArgument, rule, std::forward<Args>(args)...);
}

template <typename T>
const T& attributes_of(const Instruction& instruction) {
  require(std::holds_alternative<T>(instruction.attributes), "its attributes are not those of its operation");
  return instruction.as<T>();
}

Shapes shapes_of(std::span<const Value> values);
void require_shape(const Shape& actual, const Shape& expected, std::string_view what);
void require_shapes(const Shapes& actual, const Shapes& expected, std::string_view what);
void require_result(const Instruction& instruction, DType dtype, Dims dims);
void require_region(const Computation& region, const Shapes& parameters, const Shapes& results);

void require_dimension(int64_t dimension, int64_t rank, std::string_view what);
int64_t require_single_dimension(const Instruction& instruction, int64_t rank);
void require_dimensions(const Dims& dimensions, int64_t rank, std::string_view what);  // In range and distinct.
void require_numbers(const Dims& numbers, int64_t count, int64_t minimum, std::string_view what);  // Not huge either.

// The extent of `size` elements that stand `step` apart.
int64_t dilated(int64_t size, int64_t step);

void check_elementwise(const Instruction& instruction);
void check_mover(const Instruction& instruction);
void check_convolution(const Instruction& convolution);
void check_hero(const Instruction& instruction);
void check_exchange(const Instruction& exchange);
void check_groups(const ExchangeAttrs& attrs, int64_t devices);  // Whose numbers are in range.
void check_sharded(const Instruction& instruction);
Dims gather_dims(const Instruction& gather, const Shape& operand);
void check_scatter_dimensions(const ScatterAttrs& attrs, const Shape& input, const Shape& indices, const Shape& update);
void check_start_indices(std::span<const Value> starts, const Shape& array, const Dims& sizes);

}  // namespace pumice::rules
