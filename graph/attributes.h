// What an instruction holds besides its operands. Operands and regions stand in StableHLO's order.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "graph/literal.h"
#include "graph/memory_space.h"
#include "graph/shape.h"
#include "graph/sharding.h"

namespace pumice {

// The dimensions of broadcast_in_dim, reverse and reduce; the permutation of transpose; the single dimension of
// iota, concatenate and sort. Every sort is stable. A dynamic_slice takes its sizes from its result.
struct DimsAttrs {
  Dims dims;
  bool operator==(const DimsAttrs&) const = default;
};

struct SliceAttrs {
  Dims starts, limits, strides;
  bool operator==(const SliceAttrs&) const = default;
};

struct PadAttrs {
  Dims low, high, interior;
  bool operator==(const PadAttrs&) const = default;
};

// Position p of the result is `starts` in the operand, plus p[r] * steps[r] along dimension dims[r] for each r.
// Several may step along one dimension, as overlapping windows do.
struct ViewAttrs {
  Dims starts, dims, steps;
  bool operator==(const ViewAttrs&) const = default;
};

enum class Direction : uint8_t { kEq, kNe, kGe, kGt, kLe, kLt };

struct CompareAttrs {
  Direction direction = Direction::kEq;
  bool total_order = false;
  bool operator==(const CompareAttrs&) const = default;
};

struct ReducePrecisionAttrs {
  int exponent_bits = 0, mantissa_bits = 0;
  bool operator==(const ReducePrecisionAttrs&) const = default;
};

enum class Precision : uint8_t { kDefault, kHigh, kHighest };

struct DotAttrs {
  Dims lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
  Precision precision = Precision::kDefault;  // The highest that either operand or the algorithm asks for.
  bool operator==(const DotAttrs&) const = default;
};

struct GatherAttrs {
  Dims offset_dims, collapsed_slice_dims, operand_batching_dims, start_indices_batching_dims, start_index_map;
  int64_t index_vector_dim = 0;
  Dims slice_sizes;
  bool operator==(const GatherAttrs&) const = default;
};

struct ScatterAttrs {
  Dims update_window_dims, inserted_window_dims, input_batching_dims, scatter_indices_batching_dims;
  Dims scatter_dims_to_operand_dims;
  int64_t index_vector_dim = 0;
  bool indices_are_sorted = false, unique_indices = false;
  bool operator==(const ScatterAttrs&) const = default;
};

// The form to which every scatter is lowered. Operands: n arrays, i32 keys [rows], n updates [rows, window...].
// Element w of a row's window is combined into the arrays at offset key + w . window_strides. A negative key drops
// its row. Rows of different keys never overlap, and rows of equal keys are combined in order. Among
// kSorted keys, equal ones that are not negative stand side by side; nothing else is promised of their order.
struct ScatterRowsAttrs {
  enum class Keys : uint8_t { kUnique, kSorted, kAny };
  Dims window_strides;
  Keys keys = Keys::kAny;
  bool operator==(const ScatterRowsAttrs&) const = default;
};

struct WindowAttrs {
  Dims sizes, strides, base_dilations, window_dilations, pad_low, pad_high;
  bool operator==(const WindowAttrs&) const = default;
};

// A layout lists an array's dimensions by role: the batch (a kernel's output features), the features, then space.
// The other lists have an entry for each spatial dimension.
struct ConvolutionAttrs {
  Dims input_layout, kernel_layout, output_layout;
  Dims strides, pad_low, pad_high, input_dilations, kernel_dilations;
  std::vector<bool> reversed;
  int64_t feature_groups = 1, batch_groups = 1;
  Precision precision = Precision::kDefault;
  bool operator==(const ConvolutionAttrs&) const = default;
};

// An inclusive scan of n arrays with an associative combiner, as reduce's. It has no initial values.
// In either direction, the combiner takes the elements of lower index first.
struct ScanAttrs {
  int64_t dimension = 0;
  bool reverse = false;
  bool operator==(const ScanAttrs&) const = default;
};

// The lengths are those of the last dimensions; of the real array, where one side is real.
//
// It is lowered to `pumice.dft`, the forward transform along one dimension (DimsAttrs) that is short enough for one
// kernel. That takes the array, then the powers of exp(-2 pi i / length). `pumice.unit_root` takes ui32 operands k < n,
// and gives exp(-2 pi i k / n).
struct FftAttrs {
  enum class Kind : uint8_t { kForward, kInverse, kFromReal, kToReal };
  Kind kind = Kind::kForward;
  Dims lengths;
  bool operator==(const FftAttrs&) const = default;
};

// A routine of linear algebra on a batch of matrices. graph/linalg.h lists the routines and their options.
enum class Routine : uint8_t;
struct LinalgAttrs {
  Routine routine{};
  unsigned options = 0;
  bool operator==(const LinalgAttrs&) const = default;
};

// A while's operands are its state (one for each result), then the values that it captures. Both regions, condition
// and body, take all of them as parameters; the body returns the state alone.
//
// A case needs no attributes. Its operands are the selector, then the captured values, which every branch takes as
// parameters. An i32 selector is a branch index; a bool one is StableHLO's `if`, with the true branch first.
struct WhileAttrs {
  std::optional<int64_t> trip_count;
  bool operator==(const WhileAttrs&) const = default;
};

// A send's operands are its arrays, then a token, and it gives a token. A recv takes a token, and gives its arrays and
// then a token. Tokens carry nothing: it is as effects that transfers keep their order.
//
// Between devices, the compiler lets a send only start, and adds a send_done; and it puts a recv_start before a recv,
// which is then the done. Those two take a token and give one.
struct ChannelAttrs {
  int64_t channel = 0;
  bool is_host_transfer = true;
  std::optional<int64_t> only_device;  // Before partitioning: the partition that talks to the host for all.
  bool operator==(const ChannelAttrs&) const = default;
};

// What every collective comes down to: graph/collectives.h. Parts of the result that nothing is sent to are undefined.
struct ExchangeAttrs {
  enum class Pattern : uint8_t {
    kGather,  // Row k of the result is the operand of the group's device k.
    kDeal,    // Row k of the result of device j is row j of the operand of device k.
    kPairs,   // Each group is a source and a target. The target's result is the source's operand.
  };
  Pattern pattern = Pattern::kGather;
  std::vector<Dims> groups;
  std::string collective;  // For messages: "all_reduce".
  bool operator==(const ExchangeAttrs&) const = default;
};

// A move is a copy into another memory.
struct MoveAttrs {
  MemorySpace to = MemorySpace::kDevice;
  bool operator==(const MoveAttrs&) const = default;
};

// A fusion's region takes its operands and returns its results.
struct FusionAttrs {
  // For a fused dynamic_update_slice or scatter_rows: result k overwrites operand updated_operands[k], so the two
  // must be one buffer. That operand's parameter has no other use; other reads of the array are other operands.
  std::vector<int> updated_operands;
  // Memory that its launches need among themselves, and that may share with none of its operands or results.
  int64_t scratch_bytes = 0;
  // With several, it is that many elementwise fusions of one kernel, one after another in its operands and results.
  int64_t parts = 1;
  bool operator==(const FusionAttrs&) const = default;
};

// `pumice.shard` asks for a sharding of its result, with a ShardingRequest. `pumice.enter_manual` asks for one of its
// operand, and gives each device's part along the manual axes as an array of its own; `pumice.leave_manual` is its
// inverse. `pumice.device_number` gives an i32. None of the four outlives partitioning.
using Attributes = std::variant<std::monostate, Literal, ViewAttrs, ConvolutionAttrs, DimsAttrs, SliceAttrs, PadAttrs,
                                CompareAttrs, ReducePrecisionAttrs, DotAttrs, GatherAttrs, ScatterAttrs,
                                ScatterRowsAttrs, WindowAttrs, ScanAttrs, FftAttrs, LinalgAttrs, WhileAttrs,
                                ChannelAttrs, ExchangeAttrs, ShardingRequest, MoveAttrs, FusionAttrs>;

}  // namespace pumice
