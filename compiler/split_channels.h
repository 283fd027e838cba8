// Splits each transfer between devices into a start and a done, so that a device computes while an array travels.
#pragma once

#include "graph/graph.h"

namespace pumice {

// A start stands where the transfer was written. A recv's done stands before the first use of its arrays, and a send's
// at the end of its computation. Waiting later than written cannot make a deadlock.
void split_channels(Module& module);

// Whether it waits for another device. A schedule keeps it behind all that stands before it.
bool is_channel_done(const Instruction& instruction);

}  // namespace pumice
