// Finds the steps of a loop kernel before which its threads must wait for each other.
#pragma once

#include <set>
#include <unordered_map>

#include "compiler/loop_kernel/arrays.h"
#include "graph/graph.h"

namespace pumice {

using StepTouches = std::unordered_map<const Instruction*, std::vector<ArrayTouch>>;

struct LoopBarriers {
  std::set<const Instruction*> before;
  bool order_memory = false;  // And not only shared memory.
};

// The arrays have their homes.
LoopBarriers place_barriers(const std::vector<const Instruction*>& instructions, const StepTouches& touches);

}  // namespace pumice
