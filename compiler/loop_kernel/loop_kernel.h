// A whole loop of small arrays as one kernel of one group, which spares it a launch for each fusion in each round.
//
// A launch loads the state, takes rounds until the condition fails or its budget is spent, and stores the state and the
// condition's last result. So another launch goes on where it stopped.
#pragma once

#include "compiler/device_info.h"
#include "compiler/memory/buffer_assignment.h"

namespace pumice {

struct LoopKernel {
  Kernel kernel;
  LaunchThunk launch;  // Lacks its kernel's number, and the slice of the tallies, which is its first argument.
  int64_t rounds = 0;  // The budget.
  // The computations whose runs only the kernel can count. It adds each number to 64 bits of the tallies. Where there
  // are none, that argument is left out.
  std::vector<const Computation*> tallied;
};

// Takes a loop whose arrays have their buffers. Nothing where separate launches are needed, or faster.
std::optional<LoopKernel> emit_loop_kernel(const Instruction& loop, const BufferAssignment& buffers,
                                           const DeviceInfo& device);

}  // namespace pumice
