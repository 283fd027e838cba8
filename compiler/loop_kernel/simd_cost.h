// What a step of a loop kernel costs on SIMD registers, where a load of neighbours is far cheaper than a gather.
#pragma once

#include "compiler/loop_kernel/step.h"

namespace pumice {

// What has an element for each task: the result itself, or what updates it.
Value written_by(Value result);

// The sums that a register's lanes keep at once, so that those share loads and none waits for the step before.
int simd_sums(const LoopStep& step, int lanes);

// Writes the step on trial, to see how its lanes load.
SimdAccesses simd_accesses_of(const LoopStep& step, int lanes);

// In simple steps, for a step that has `simd_accesses`.
int64_t simd_cost(const LoopStep& step, const StepLayout& layout);

}  // namespace pumice
