// Whether a loop, or a stretch of its instructions, is better off as one kernel, and with how many threads.
#pragma once

#include <span>
#include <unordered_map>

#include "compiler/loop_kernel/step.h"

namespace pumice {

struct LoopSizing {
  std::unordered_map<const Instruction*, LoopStep> steps;
  int group_size = 1;
  // The loops between whose rounds a launch may stop, and what a round takes from its budget. None where one launch
  // does it all.
  std::unordered_map<const Instruction*, int64_t> charges;
  int64_t budget = 0;
  std::optional<int64_t> launches;  // Where that is known.
  int64_t launch_cost = 0;          // For one thread, in simple steps.
};

std::optional<LoopSizing> size_loop_kernel(const Instruction& loop, const DeviceInfo& device);

// Whether it is in a loop, and is a kernel or a conditional of kernels that one group runs in the time of its launches.
bool suits_stretch(const Instruction& instruction, const DeviceInfo& device);

// Sizes one kernel for as many of these as fit in it, from the first on, and gives their number. Each suits a stretch.
size_t size_stretch(std::span<const Instruction* const> instructions, const DeviceInfo& device, LoopSizing& sizing);

// Whether it is a name for memory that is already filled.
bool does_no_work(const Instruction& instruction);

}  // namespace pumice
