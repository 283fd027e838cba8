// The work of one fusion or copy inside a loop kernel, and how the group's threads share it.
#pragma once

#include <optional>
#include <vector>

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

// A lone thread can keep arrays of this size in registers.
constexpr int64_t kMostUnrolledTurnsAlone = 16;

// Each task gives one element of every result, or updates one. In a product or a reduction, it combines `depth` terms.
struct LoopStep {
  const Instruction* instruction = nullptr;
  std::vector<const Instruction*> heroes;
  int64_t tasks = 0;
  int64_t depth = 0;
  bool takes_any_order = false;  // Of its terms.
  bool moves_elements = false;   // So threads may have to wait for each other.
  int64_t task_cost = 0, term_cost = 0;
  int64_t inner_loop_steps = 0;  // Of the maths library, for one task or term.
};

// Nothing where only a kernel of its own can run the instruction.
std::optional<LoopStep> loop_step_of(const Instruction& kernel, const DeviceInfo& device);

// A team of `lanes` threads takes a task in each turn, and each lane a term in each of that task's `passes`.
struct StepLayout {
  StepLayout(const LoopStep& step, int group_size, const DeviceInfo& device);

  int lanes = 1;
  int shuffle_lanes = 1;  // Those of a team that are in one subgroup.
  int64_t turns = 1, passes = 0;
  int64_t unrolled_turns = 1;  // All, or one.
  bool unrolls_passes = true;

  // For one thread.
  int64_t cost = 0;
  int64_t code_size = 0;
  int64_t loop_steps = 0;  // What counts towards Quirks::max_loop_steps.
};

}  // namespace pumice
