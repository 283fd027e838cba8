#pragma once

#include "compiler/codegen/launch.h"

namespace pumice {

// A fusion with only those operands and members of the original that the values need, and the values as its results.
struct Excerpt {
  Excerpt(const Instruction& original, const Values& values);

  // One of its launch's arguments, with an operand by its number in the original.
  BufferUse in_original(BufferUse use) const;

  Instruction fusion;

 private:
  std::vector<int> operands_;  // Their numbers in the original.
};

}  // namespace pumice
