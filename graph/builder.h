// Appends instructions to a computation, working out their shapes. It checks nothing: the verifier does.
#pragma once

#include "graph/graph.h"

namespace pumice {

class Builder {
 public:
  explicit Builder(Computation& computation, Origin origin = {})
      : computation_(&computation), origin_(std::move(origin)) {}

  Instruction& add(Op op, Values operands, std::vector<Shape> shapes, Attributes attributes = {});
  Value add_value(Op op, Values operands, Shape shape, Attributes attributes = {});
  Value parameter(Shape shape);
  void finish(Values results);

  // Appends a copy of `region`'s body, applied to `arguments`, and gives what it returns.
  Values inline_region(const Computation& region, const Values& arguments);

  Value constant(const Literal& literal, Dims dims = {});
  Value zeros(const Shape& shape);                  // With no bit set.
  Value integer_like(Value model, int64_t number);  // A splat with the shape of `model`.
  Value iota(Shape shape, int64_t dimension);

  Value elementwise(Op op, Values operands);  // For operations whose result has the last operand's shape.
  Value compare(Direction direction, Value lhs, Value rhs);

  Value complex(Value real, Value imag);
  Value real(Value operand);  // A float is its own real part, and its imaginary one is zero.
  Value imag(Value operand);

  // These give their operand where they would change nothing.
  Value convert(Value operand, DType dtype);
  Value reshape(Value operand, Dims dims);
  Value broadcast(Value operand, Dims dims, Dims operand_to_result);
  Value transpose(Value operand, Dims permutation);
  Value slice(Value operand, int64_t dimension, int64_t start, int64_t limit);

 private:
  Computation* computation_;
  Origin origin_;
};

// Gives a reduction of one array the combiner that applies `op`, and returns its result.
Value with_combiner(Instruction& reduction, Op op);

}  // namespace pumice
