// Whether a loop is better off as one kernel, and with how many threads.
#pragma once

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

}  // namespace pumice
