// What several passes do with regions.
#pragma once

#include "graph/builder.h"

namespace pumice {

// The operand of a while or a case that its regions get as their parameter 0.
inline int first_passed_operand(const Instruction& control) { return control.op == Op::kCase ? 1 : 0; }

// Builds a while or a case anew with only the listed parameters and results, in the order listed, and moves the regions
// there. The other parameters must be unused. Gives a value for each of the old results, null for those left out.
Values rebuild_control(Instruction& control, const Dims& parameters, const Dims& results, Builder& builder);

// Whether the region holds only scalar constants and elementwise operations on scalars.
bool is_elementwise_region(const Computation& region);

// Applies an elementwise region to each position of `arrays`, which have equal dimensions.
Values map_region(const Computation& region, const Values& arrays, Builder& builder);

}  // namespace pumice
