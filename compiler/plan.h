// What the compiler gives an executor: kernels, memory and a tree of thunks. Plain data, the same for every back end.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/cost.h"
#include "compiler/kernel.h"
#include "graph/attributes.h"
#include "graph/literal.h"
#include "graph/memory_space.h"
#include "graph/shape.h"

namespace pumice {

// Every slice starts at a multiple of this, and kernels touch no byte outside their slices.
constexpr int64_t kBufferAlignment = 64;

// Memory with one base address during a call.
struct Allocation {
  enum class Kind : uint8_t {
    kParameter,     // The caller's. Written only where it is donated.
    kResult,        // Made for each call and handed to the caller. It may hold temporaries first.
    kConstant,      // Filled once for each device. Only loop kernels and pumice.next_count ever write to one.
    kDeviceNumber,  // A constant i32: which of the program's devices this is.
    kArena,         // Temporaries. Its contents mean nothing between calls.
  };
  Kind kind = Kind::kArena;
  int64_t bytes = 0;
  int parameter = -1;
  bool donated = false;           // The call consumes the parameter. Where the caller keeps it, a copy stands in.
  std::vector<uint8_t> contents;  // Of a kConstant, which may hold many constants.
  bool on_host = false;
};

struct Slice {
  int allocation = -1;
  int64_t offset = 0;
  int64_t bytes = 0;
  bool operator==(const Slice&) const = default;
};

enum class Access : uint8_t { kRead, kWrite, kReadWrite };

struct Argument {
  Slice slice;
  Access access = Access::kRead;
};

// A batch of products that a vendor's library can do, into a dense [batches, lhs.lines, rhs.lines].
struct PlainMatmul {
  // As [batch, line, k], with strides in elements. Either neighbours in k are neighbours in memory, and lines lie
  // `pitch` apart, or the other way round.
  struct Operand {
    int64_t lines = 0;
    bool along_k = false;
    int64_t pitch = 0;
    int64_t batch_stride = 0;
    int argument = -1;
  };

  DType input = DType::kF32;
  DType result = DType::kF32;
  bool allows_tf32 = false;
  int64_t batches = 0;
  int64_t depth = 0;
  Operand lhs, rhs;
  int result_argument = -1;
  int workspace_argument = -1;
};

// Another kernel for a launch, which takes the same arguments and gives the same bits.
struct Variant {
  Kernel kernel;
  int64_t groups = 0;
};

struct Thunk;

// Runs groups 0 to groups - 1 of a kernel. They are independent, so an executor may cut the range anywhere.
struct LaunchThunk {
  int kernel = -1;
  int64_t groups = 0;
  std::vector<Argument> arguments;  // The kernel finds their addresses in a table, in this order.
  std::array<uint32_t, 4> parameters{};
  int64_t work = 0;  // An estimate in simple steps, over all groups, by which submissions are cut.
  std::optional<PlainMatmul> plain_matmul;  // The same work, for an executor whose library takes it.
  int variants = -1;                        // Which of the plan's, if any.
};

// The launches of one instruction, or the body of a computation.
struct SequenceThunk {
  std::vector<Thunk> children;
};

struct ConditionalThunk {
  Slice selector;               // One byte, where true takes branch 0; or an i32 index, where any other takes the last.
  std::vector<Thunk> branches;  // Sequences.
};

struct WhileThunk {
  std::vector<Thunk> parts;  // Two sequences: the condition and the body.
  Slice predicate;           // One byte, valid after the condition.
  // Where it is known, the body runs this often and the condition never.
  std::optional<int64_t> trip_count;
  bool rarely_runs = false;  // So queuing rounds ahead of the predicate would only waste them.

  // A loop that is one kernel has an empty condition and the first launch as its body. A third part, a loop itself, has
  // the launches that resume it.
  bool is_one_kernel() const;
  const Thunk& condition() const;
  const Thunk& body() const;
};

// Gives arrays to the host's callback for a channel, or takes them from it, one after another.
struct TransferThunk {
  enum class Way : uint8_t { kSend, kReceive };
  Way way = Way::kSend;
  int64_t channel = 0;
  std::vector<Slice> arrays;
};

// One of the four steps of a transfer to another program of a module group.
struct ChannelThunk {
  enum class Step : uint8_t { kSendStart, kSendDone, kRecvStart, kRecvDone };
  Step step = Step::kSendStart;
  int64_t channel = 0;
  std::vector<Slice> arrays;  // Of a send's start, and of a recv's done.
};

// A step of a collective, which each device of a group takes at the same place in the same plan.
struct ExchangeThunk {
  ExchangeAttrs exchange;
  Slice source, destination;
  int64_t number = 0;       // Among the plan's exchanges.
  std::string description;  // "all_reduce at model.py:12"
};

struct Thunk {
  std::variant<LaunchThunk, TransferThunk, ChannelThunk, ExchangeThunk, SequenceThunk, ConditionalThunk, WhileThunk>
      step;
  int slot = -1;  // The profile counter of its instruction or computation.
};

inline bool WhileThunk::is_one_kernel() const { return parts.size() == 3; }
inline const Thunk& WhileThunk::condition() const { return parts[0]; }
inline const Thunk& WhileThunk::body() const { return parts[1]; }

// The children, branches or parts of a thunk. Null for one that does the work itself.
inline const std::vector<Thunk>* nested_thunks(const Thunk& thunk) {
  if (const auto* sequence = std::get_if<SequenceThunk>(&thunk.step)) return &sequence->children;
  if (const auto* conditional = std::get_if<ConditionalThunk>(&thunk.step)) return &conditional->branches;
  const auto* loop = std::get_if<WhileThunk>(&thunk.step);
  return loop ? &loop->parts : nullptr;
}

struct SourceLocation;

// One profile counter.
struct Slot {
  std::string name;
  std::string category;  // "computation", "dot", "reduce" and so on.
  int charged_to = -1;   // The slot of its kernel's main instruction, where that is another.
  std::string long_name;
  int parent = -1;  // An instruction's computation, or a computation's instruction.
  std::shared_ptr<const SourceLocation> location;
  // Of the kernels that are charged to it, in one execution.
  int launches = 0;
  Effort effort;
};

struct MemoryUse {
  int64_t argument_bytes = 0;
  int64_t result_bytes = 0;
  int64_t alias_bytes = 0;  // Results that take a donated argument's memory.
  int64_t temp_bytes = 0;
  int64_t constant_bytes = 0;
};

// An operation that cannot be divided as its operands are.
struct GatheredOperation {
  std::string name;
  std::shared_ptr<const SourceLocation> location;
};

struct Plan {
  std::string name;
  std::vector<Shape> parameter_shapes;
  std::vector<Shape> result_shapes;
  std::vector<Allocation> allocations;  // The first are the parameters, in order.
  // For each result, the allocation that it fills: a kResult or a donated kParameter of its size. No two are equal.
  std::vector<int> result_allocations;
  std::vector<Kernel> kernels;                 // No two have equal text.
  std::vector<std::vector<Variant>> variants;  // The first of each is the launches' own kernel.
  Thunk root;                                  // A sequence.

  std::vector<Slot> slots;
  // Loop kernels count the runs of these computations over all calls, each in 64 bits of `tallies`.
  std::vector<int> tallied_slots;
  Slice tallies;
  MemoryUse memory;
  int copies = 0;  // That copy insertion left in.

  std::vector<MemorySpace> parameter_spaces, result_spaces;  // Read with space_at().
  MemoryUse host_memory;  // What lies in the host's spaces, and so is not in `memory`.

  int64_t devices = 1;  // That run it together. Its shapes, memory and costs are those of each.
  std::vector<GatheredOperation> gathered;
};

}  // namespace pumice
