// The work of one fusion or copy inside a loop kernel, and how the group's threads share it.
#pragma once

#include <optional>
#include <vector>

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

// A lone thread can keep arrays of this size in registers.
constexpr int64_t kMostUnrolledTurnsAlone = 16;

// What a register's accesses really cost for a task and for a term, in steps on whole registers.
struct SimdAccesses {
  double task = 0, term = 0;
};

// Each task gives one element of every result, or updates one. In a product or a reduction, it combines `depth` terms.
struct LoopStep {
  const Instruction* instruction = nullptr;
  std::vector<const Instruction*> heroes;
  int64_t tasks = 0;
  int64_t depth = 0;
  bool takes_any_order = false;  // Of its terms.
  bool moves_elements = false;   // So threads may have to wait for each other.
  int64_t task_cost = 0, term_cost = 0;
  int64_t task_accesses = 0, term_accesses = 0;  // Their part of those.
  std::optional<SimdAccesses> simd_accesses;     // Where the tasks fill many SIMD registers.
  int64_t simd_row = 0;          // Where they would fill them badly, each register keeps to a row of so many tasks.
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
  int64_t unrolled_turns = 1;  // They divide the turns.
  bool unrolls_passes = true;
  int64_t terms_at_once = 1;  // In a loop over the passes. Those that are left over follow it.
  int64_t looped_passes = 0;
  int64_t row = 0;  // If not 0, the unrolled turns take a RowPiece of a row of so many tasks.

  // For one thread.
  int64_t cost = 0;
  int64_t code_size = 0;
  int64_t loop_steps = 0;  // What counts towards Quirks::max_loop_steps.
};

}  // namespace pumice
