// Whether a loop is better off as one kernel, and with how many threads.
#pragma once

#include <unordered_map>

#include "compiler/loop_kernel/step.h"

namespace pumice {

struct LoopSizing {
  std::unordered_map<const Instruction*, LoopStep> steps;
  int group_size = 1;
  int64_t round_cost = 0;  // For one thread, in simple steps.
  int64_t rounds = 0;      // The most that one launch takes.
};

std::optional<LoopSizing> size_loop_kernel(const Instruction& loop, const DeviceInfo& device);

}  // namespace pumice
