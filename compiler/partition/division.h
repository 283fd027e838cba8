// Chooses how one operation is divided, given how its operands lie and how its results should.
#pragma once

#include "compiler/partition/factors.h"

namespace pumice::partition {

struct DividedOperation {
  std::vector<Sharding> operands;  // As it takes them.
  std::vector<Sharding> results;   // As it gives them. They are unreduced along `reduced` too.
  Axes reduced;                    // The axes of its reduced factors.
  bool gathers = false;            // Whether it needs whole what an operand has divided.
};

// `shardings` has one for each operand and then each result. It is null for an operand that costs the same in any.
DividedOperation divide(const Instruction& instruction, const std::vector<const Sharding*>& shardings);

}  // namespace pumice::partition
