// An operation's work as a nest of loops, its factors, and the loops that run through each dimension of its arrays.
// To divide an operation is to give axes to its factors.
#pragma once

#include "graph/graph.h"

namespace pumice::partition {

struct Factor {
  enum class Kind : uint8_t {
    kParallel,
    kReduced,  // Divided, it leaves each device with a partial result.
    kWhole,    // It cannot be divided, but the result should be, as the operand is.
  };
  Kind kind = Kind::kParallel;
  int64_t size = 0;  // 0 where it differs from array to array.
};

using Division = std::vector<Axes>;  // For each factor.

struct Factors {
  std::vector<Factor> list;
  // For each operand and then each result, and each dimension: its factors, the outermost first. They may cover only
  // the outer part of it. What they do not cover must be whole.
  std::vector<std::vector<Dims>> arrays;
  size_t operand_count = 0;

  // Appends a factor to dimension `dims[k]` of each array k, except where that is kAbsent or missing.
  void add(Factor factor, const Dims& dims);
  static constexpr int64_t kAbsent = -1;

  Division division_of(size_t array, const Sharding& sharding) const;
  Axes axes_of(const Dims& factors_of_dimension, const Division& division) const;
  Sharding sharding_of(size_t array, const Division& division) const;
};

Factors factors_of(const Instruction& instruction);  // None for an operation that can only run whole.
Factors identity_factors(const Shape& shape);        // Of one operand and one result.
// Of an array at the edge of a manual computation, as the operand, and of the shard that its body sees.
Factors edge_factors(const Shape& whole, const Shape& shard);

}  // namespace pumice::partition
