// Where a loop cannot be one kernel, its small instructions that follow each other still can.
#pragma once

#include "compiler/loop_kernel/sizing.h"

namespace pumice {

// Neighbouring instructions that one group runs.
struct Stretch {
  std::vector<const Instruction*> instructions;
  Values inputs, outputs;  // What they read of earlier instructions, and what later ones read of them.
  LoopSizing sizing;
};

// Takes a scheduled computation, and gives those that spare a launch, in order.
std::vector<Stretch> find_stretches(const Computation& computation, const DeviceInfo& device);

}  // namespace pumice
