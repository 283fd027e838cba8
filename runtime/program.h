// A thunk tree, arranged for one device: as much as possible in segments that are recorded once and replayed.
#pragma once

#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "runtime/commands.h"
#include "runtime/executor.h"
#include "runtime/stream.h"
#include "runtime/tile_search.h"

namespace pumice {

struct Step;
using Steps = std::vector<Step>;

struct Segment {
  Commands commands;  // Without barriers, which are placed when it is recorded.
  Cost cost;
  std::unique_ptr<Recording> recording;  // Made when it first runs.
};

struct Repeat {
  int64_t count = 0;
  Steps body;
};

// The host reads the selector.
struct HostChoice {
  Slice selector;
  std::vector<Steps> alternatives;
  const Thunk* conditional = nullptr;
};

// The host reads the predicate before each round, which is the loop's body and then its condition.
struct HostLoop {
  Slice predicate;
  Steps round;
  const Thunk* loop = nullptr;
};

// Each round of the batch runs only while the predicate holds, so the host can queue batches before it knows.
struct BatchedLoop {
  Slice predicate;
  Segment batch;
};

// A launch that the executor's library may take.
struct LibraryCall {
  Segment whole;  // The launch as one dispatch, whose recording is the library's.
  Steps otherwise;
  bool is_declined = false;
};

// A launch whose contest is under way. It has the pieces of each entrant twice, since timed recordings must be awaited.
struct ContestedLaunch {
  Contest* contest = nullptr;
  std::vector<Steps> timed, untimed;
};

// A transfer, a step of a channel or an exchange, during which the call may step aside.
struct HostTransfer {
  const Thunk* thunk = nullptr;
};

struct Step {
  std::variant<Segment, Repeat, HostTransfer, HostChoice, HostLoop, BatchedLoop, LibraryCall, ContestedLaunch> action;
};

struct Program {
  std::vector<std::shared_ptr<Contest>> contests;  // Which own kernels of the steps.
  Steps steps;
  std::vector<Slice> table;  // Whose addresses the commands read.
};

struct ProgramOptions {
  ExecutorLimits limits;
  int compute_units = 1;
  std::vector<std::shared_ptr<Contest>> contests;  // For each of the plan's variants.
  bool times_variants = true;                      // Else a contest that is under way runs its first entrant.
};

// The program points into `plan` and at `kernels`. Throws kInternal for a slice that is outside its allocation.
Program make_program(const Plan& plan, std::span<const std::shared_ptr<const LoadedKernel>> kernels,
                     const ProgramOptions& options);

// ConditionalThunk's rule, for a selector that has been read.
size_t chosen_alternative(const Slice& selector, uint32_t value, size_t alternatives);

}  // namespace pumice
