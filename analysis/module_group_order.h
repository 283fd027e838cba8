// The ordering across the programs of a module group.
//
// Within a program, the transfers keep their order, and the branches of a conditional stand side by side. A recv ends
// after its send. A send completes into a buffer one deep, and so waits for nothing the first time; but in a loop it
// waits for the recv of the round before, so no loop ends before all its companions have started.
//
// Where these edges form no cycle and companions agree at run time, the group runs to its end: take the steps in an
// order that respects the edges, and each set of loops as one step, round by round.
#pragma once

#include "analysis/module_group.h"

namespace pumice {

// Throws kFailedPrecondition for a cycle, with each wait of one program for another that is on it.
void check_group_order(const ModuleGroup& group);

}  // namespace pumice
