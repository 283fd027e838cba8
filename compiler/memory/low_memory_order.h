// Orders the nodes of a dependence graph so that little memory is live at once.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/memory/precedence.h"

namespace pumice {

struct OrderProblem {
  enum class Pace : uint8_t {
    kFree,     // Does little or no work: runs as soon as it can, and pulls nothing forward.
    kMovable,  // May run early or late.
    kSteady,   // Does not run early, because it needs memory of its own while it runs.
  };
  // Memory that one node takes and that is free after the last of its readers.
  struct Temporary {
    int producer = 0;
    int64_t bytes = 0;
    std::vector<int> readers;  // Each once.
  };

  Edges predecessors;  // With no cycle, and each edge once.
  std::vector<Pace> paces;
  std::vector<Temporary> temporaries;
};

// Keeps the nodes' own order, with two exceptions. A node that takes more memory than its inputs hold waits until
// another needs it, and one that frees at least as much as it takes runs as soon as it can.
std::vector<int> low_memory_order(const OrderProblem& problem);

}  // namespace pumice
