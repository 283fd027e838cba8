// A whole loop of small arrays as one kernel of one group, which spares it a launch for each fusion in each round.
//
// A launch loads the state, takes rounds until the loop ends, and stores the state. Where its budget is spent first, it
// saves what it holds in the pause area, whose first byte then says so. A launch that resumes goes on from there.
#pragma once

#include "compiler/loop_kernel/stretches.h"
#include "compiler/memory/buffer_assignment.h"

namespace pumice {

// They stand for slices that the plan has yet to make.
constexpr Slice kTalliesToCome{.allocation = -1};
constexpr Slice kPauseAreaToCome{.allocation = -2};

constexpr int kResumesParameter = 1;  // It is 1 in the launches after the first.

struct LoopKernel {
  Kernel kernel;
  LaunchThunk launch;               // The first. It lacks its kernel's number.
  std::optional<int64_t> launches;  // Where that is known.
  int64_t pause_bytes = 0;
  // The computations whose runs only the kernel can count. It adds each number to 64 bits of the tallies.
  std::vector<const Computation*> tallied;
};

// Takes a loop whose arrays have their buffers. Nothing where separate launches are needed, or faster.
std::optional<LoopKernel> emit_loop_kernel(const Instruction& loop, const BufferAssignment& buffers,
                                           const DeviceInfo& device);
// The same for a stretch, which takes one launch.
std::optional<LoopKernel> emit_stretch(const Stretch& stretch, const BufferAssignment& buffers,
                                       const DeviceInfo& device);

}  // namespace pumice
