// Writes the statements of one step of a loop kernel.
#pragma once

#include <functional>

#include "compiler/loop_kernel/arrays.h"
#include "compiler/loop_kernel/step.h"

namespace pumice {

struct StepText {
  std::string statements;
  std::string shared_declarations;
  int64_t shared_bytes = 0;
};

// `array_of` takes the operands and results of the step's instruction. `name` is the step's alone.
StepText write_step(const LoopStep& step, const StepLayout& layout, int group_size, std::string_view name,
                    LoopArrays& arrays, const std::function<LoopArray&(Value)>& array_of);

}  // namespace pumice
