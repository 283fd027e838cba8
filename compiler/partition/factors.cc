#include "compiler/partition/factors.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "graph/linalg.h"

namespace pumice::partition {
namespace {

using enum Factor::Kind;
constexpr int64_t kAbsent = Factors::kAbsent;

Factors without_factors(const Instruction& instruction) {
  Factors factors{.operand_count = instruction.operands.size()};
  for (Value operand : instruction.operands) factors.arrays.emplace_back(operand.shape().rank());
  for (const Shape& shape : instruction.shapes) factors.arrays.emplace_back(shape.rank());
  return factors;
}

int64_t position_in(const Dims& list, int64_t item) {
  const auto found = std::ranges::find(list, item);
  return found == list.end() ? kAbsent : found - list.begin();
}

// For an operation whose arrays line up dimension by dimension, as far as they have dimensions.
void add_aligned(Factors& factors, const Dims& sizes, const std::function<bool(int64_t)>& is_parallel) {
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    Dims dims;
    for (const auto& array : factors.arrays) dims.push_back(d < std::ssize(array) ? d : kAbsent);
    factors.add(is_parallel(d) ? Factor{kParallel, sizes[d]} : Factor{kWhole}, dims);
  }
}

// Whether dimension `d` of an aligned operation is left as it is.
bool leaves_alone(const Instruction& instruction, int64_t d) {
  const Dims &from = instruction.operands[0].dims(), &to = instruction.shape().dims;
  switch (instruction.op) {
    case Op::kConcatenate:
    case Op::kReverse:
    case Op::kSort: return !contains(instruction.dims_attr(), d);
    case Op::kDynamicUpdateSlice: return instruction.operands[1].dims()[d] == to[d];
    case Op::kFft: return d < std::ssize(to) - std::ssize(instruction.as<FftAttrs>().lengths);
    case Op::kPad: {
      const auto& pad = instruction.as<PadAttrs>();
      return pad.low[d] == 0 && pad.high[d] == 0 && pad.interior[d] == 0;
    }
    case Op::kReduceWindow: {
      const auto& window = instruction.as<WindowAttrs>();
      return window.sizes[d] == 1 && window.strides[d] == 1 && window.base_dilations[d] == 1 &&
             window.pad_low[d] == 0 && window.pad_high[d] == 0;
    }
    default: return d < std::ssize(from) && from[d] == to[d];
  }
}

void add_reshape(Factors& factors, const Dims& from, const Dims& to) {
  if (product(from) == 0) return;
  int64_t i = -1, j = -1, left = 1, right = 1;  // What is left of the dimensions at hand.
  while (true) {
    while (left == 1 && i + 1 < std::ssize(from)) left = from[++i];
    while (right == 1 && j + 1 < std::ssize(to)) right = to[++j];
    if (left == 1) return;
    if (const int64_t common = std::gcd(left, right); common > 1) {
      factors.add({kParallel, common}, {i, j});
      left /= common;
      right /= common;
      continue;
    }
    while (left != right) left < right ? left *= from[++i] : right *= to[++j];
    left = right = 1;
  }
}

void add_broadcast(Factors& factors, const Instruction& broadcast) {
  const Dims& sizes = broadcast.shape().dims;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    const int64_t source = position_in(broadcast.dims_attr(), d);
    const bool is_kept = source != kAbsent && broadcast.operands[0].dims()[source] == sizes[d];
    factors.add({kParallel, sizes[d]}, {is_kept ? source : kAbsent, d});
  }
}

void add_view(Factors& factors, const Instruction& view) {
  const auto& attrs = view.as<ViewAttrs>();
  for (int64_t r = 0; r < view.shape().rank(); ++r) {
    const int64_t d = attrs.dims[r], size = view.shape().dims[r];
    if (attrs.steps[r] == 1 && size == view.operands[0].dims()[d]) factors.add({kParallel, size}, {d, r});
  }
}

void add_dot(Factors& factors, const Instruction& dot) {
  const auto& attrs = dot.as<DotAttrs>();
  const Dims &lhs = dot.operands[0].dims(), &rhs = dot.operands[1].dims();
  int64_t next = 0;
  for (size_t k = 0; k < attrs.lhs_batch.size(); ++k) {
    factors.add({kParallel, lhs[attrs.lhs_batch[k]]}, {attrs.lhs_batch[k], attrs.rhs_batch[k], next++});
  }
  for (int64_t d : other_dims(std::ssize(lhs), concat(attrs.lhs_batch, attrs.lhs_contracting))) {
    factors.add({kParallel, lhs[d]}, {d, kAbsent, next++});
  }
  for (int64_t d : other_dims(std::ssize(rhs), concat(attrs.rhs_batch, attrs.rhs_contracting))) {
    factors.add({kParallel, rhs[d]}, {kAbsent, d, next++});
  }
  for (size_t k = 0; k < attrs.lhs_contracting.size(); ++k) {
    factors.add({kReduced, lhs[attrs.lhs_contracting[k]]}, {attrs.lhs_contracting[k], attrs.rhs_contracting[k]});
  }
}

// In the gradient of a kernel, the input features are the network's batch.
void add_convolution(Factors& factors, const Instruction& convolution) {
  const auto& attrs = convolution.as<ConvolutionAttrs>();
  const Dims &input = attrs.input_layout, &kernel = attrs.kernel_layout, &output = attrs.output_layout;
  const Dims& sizes = convolution.shape().dims;
  if (attrs.batch_groups == 1) factors.add({kParallel, sizes[output[0]]}, {input[0], kAbsent, output[0]});
  if (attrs.feature_groups == 1)
    factors.add({kReduced, convolution.operands[0].dims()[input[1]]}, {input[1], kernel[1]});
  if (attrs.batch_groups == 1 && attrs.feature_groups == 1) {
    factors.add({kParallel, sizes[output[1]]}, {kAbsent, kernel[0], output[1]});
  }
  for (size_t k = 2; k < input.size(); ++k) factors.add({kWhole}, {input[k], kAbsent, output[k]});
}

// Every device starts from the initial value. JAX asks for an identity, but a sum that is given none stays right.
bool may_repeat_start(const Instruction& reduce) {
  const std::optional<Op> op = lone_operation(*reduce.regions[0]);
  if (op != Op::kAdd && op != Op::kXor && op != Op::kMultiply) return true;
  const Literal* start = splat_of(reduce.operands[1]);
  if (!start) return false;
  if (op != Op::kMultiply) return std::ranges::all_of(start->bytes(), [](uint8_t byte) { return byte == 0; });
  const DType dtype = start->dtype();
  return dtype == DType::kF32 ? start->bits() == std::bit_cast<uint32_t>(1.0F)
                              : is_integer(dtype) && start->integer() == 1;
}

void add_reduce(Factors& factors, const Instruction& reduce) {
  const size_t count = reduce.shapes.size();
  const Dims& sizes = reduce.operands[0].dims();
  for (int64_t d = 0, next = 0; d < std::ssize(sizes); ++d) {
    const Dims inputs = concat(Dims(count, d), Dims(count, kAbsent));
    if (!contains(reduce.dims_attr(), d)) {
      factors.add({kParallel, sizes[d]}, concat(inputs, Dims(count, next++)));
    } else if (may_repeat_start(reduce)) {
      factors.add({kReduced, sizes[d]}, inputs);
    }
  }
}

// Where an indexed dimension is divided, each row is found on one device, which makes that a reduction.
void add_gather(Factors& factors, const Instruction& gather) {
  const auto& attrs = gather.as<GatherAttrs>();
  const Dims &array = gather.operands[0].dims(), &indices = gather.operands[1].dims();
  const Dims batch = other_dims(gather.shape().rank(), attrs.offset_dims);
  for (int64_t k = 0; k < std::ssize(batch); ++k) {
    const int64_t d = k + (k >= attrs.index_vector_dim), paired = position_in(attrs.start_indices_batching_dims, d);
    factors.add({kParallel, indices[d]},
                {paired == kAbsent ? kAbsent : attrs.operand_batching_dims[paired], d, batch[k]});
  }
  const Dims window = other_dims(std::ssize(array), concat(attrs.collapsed_slice_dims, attrs.operand_batching_dims));
  for (size_t k = 0; k < window.size(); ++k) {
    const int64_t d = window[k];
    if (attrs.slice_sizes[d] == array[d]) factors.add({kParallel, array[d]}, {d, kAbsent, attrs.offset_dims[k]});
  }
  const DType dtype = gather.shape().dtype;
  const bool has_unsigned_twin = !is_complex(dtype) && std::has_single_bit(static_cast<unsigned>(bit_width(dtype)));
  for (int64_t d : attrs.collapsed_slice_dims) {
    if (contains(attrs.start_index_map, d) && has_unsigned_twin) factors.add({kReduced, array[d]}, {d});
  }
}

void add_scatter(Factors& factors, const Instruction& scatter) {
  const auto& attrs = scatter.as<ScatterAttrs>();
  const size_t count = scatter.shapes.size();
  const Dims &array = scatter.shape().dims, &updates = scatter.operands.back().dims();
  const auto add = [&](Factor factor, int64_t of_array, int64_t of_indices, int64_t of_updates) {
    const Dims arrays(count, of_array);
    factors.add(factor, concat(concat(arrays, Dims{of_indices}), concat(Dims(count, of_updates), arrays)));
  };
  const Dims batch = other_dims(std::ssize(updates), attrs.update_window_dims);
  for (int64_t k = 0; k < std::ssize(batch); ++k) {
    const int64_t d = k + (k >= attrs.index_vector_dim), paired = position_in(attrs.scatter_indices_batching_dims, d);
    if (paired != kAbsent) {
      add({kParallel, updates[batch[k]]}, attrs.input_batching_dims[paired], d, batch[k]);
    } else if (lone_operation(*scatter.regions[0]) == Op::kAdd) {
      add({kReduced, updates[batch[k]]}, kAbsent, d, batch[k]);
    }
  }
  const Dims window = other_dims(std::ssize(array), concat(attrs.inserted_window_dims, attrs.input_batching_dims));
  for (size_t k = 0; k < window.size(); ++k) {
    const int64_t d = window[k], of_updates = attrs.update_window_dims[k];
    const bool is_full = updates[of_updates] == array[d] && !contains(attrs.scatter_dims_to_operand_dims, d);
    is_full ? add({kParallel, array[d]}, d, kAbsent, of_updates) : add({kWhole}, d, kAbsent, kAbsent);
  }
  for (int64_t d : attrs.inserted_window_dims) {
    add(contains(attrs.scatter_dims_to_operand_dims, d) ? Factor{kParallel, array[d]} : Factor{kWhole}, d, kAbsent,
        kAbsent);
  }
}

// Its groups differ only along manual axes, so their devices hold the same part of every other dimension.
void add_exchange(Factors& factors, const Instruction& exchange) {
  using enum ExchangeAttrs::Pattern;
  const ExchangeAttrs::Pattern pattern = exchange.as<ExchangeAttrs>().pattern;
  const Dims& sizes = exchange.operands[0].dims();
  for (int64_t d = pattern == kDeal; d < std::ssize(sizes); ++d) {
    factors.add({kParallel, sizes[d]}, {d, d + (pattern == kGather)});
  }
}

}  // namespace

void Factors::add(Factor factor, const Dims& dims) {
  for (size_t k = 0; k < dims.size(); ++k) {
    if (dims[k] != kAbsent) arrays[k][dims[k]].push_back(std::ssize(list));
  }
  list.push_back(factor);
}

Division Factors::division_of(size_t array, const Sharding& sharding) const {
  Division division(list.size());
  for (size_t d = 0; d < sharding.dims.size(); ++d) {
    std::span<const Axis> left = sharding.dims[d];
    for (int64_t factor : arrays[array][d]) {
      division[factor] = dividing_start(left, list[factor].size);
      left = left.subspan(division[factor].size());
      if (count_along(division[factor]) != list[factor].size) break;
    }
  }
  return division;
}

// A shard is one block, so an inner factor can be divided only where nothing is left of the outer ones.
Axes Factors::axes_of(const Dims& factors_of_dimension, const Division& division) const {
  Axes axes;
  for (int64_t factor : factors_of_dimension) {
    axes.insert(axes.end(), division[factor].begin(), division[factor].end());
    if (count_along(division[factor]) != list[factor].size) break;
  }
  return axes;
}

Sharding Factors::sharding_of(size_t array, const Division& division) const {
  Sharding sharding;
  for (const Dims& dimension : arrays[array]) sharding.dims.push_back(axes_of(dimension, division));
  return sharding;
}

Factors factors_of(const Instruction& instruction) {
  Factors factors = without_factors(instruction);
  switch (is_elementwise(instruction.op) ? Op::kMove : instruction.op) {
    case Op::kConcatenate:
    case Op::kDynamicSlice:
    case Op::kDynamicUpdateSlice:
    case Op::kFft:
    case Op::kMove:
    case Op::kPad:
    case Op::kReduceWindow:
    case Op::kReverse:
    case Op::kSlice:
    case Op::kSort:
      add_aligned(factors, instruction.shape().dims, [&](int64_t d) { return leaves_alone(instruction, d); });
      break;
    case Op::kLinalg: {
      const Routine routine = instruction.as<LinalgAttrs>().routine;
      add_aligned(factors, linalg::sizes_of(routine, instruction.operands, instruction.shapes).batch,
                  [](int64_t) { return true; });
      break;
    }
    case Op::kTranspose:
      for (int64_t d = 0; d < instruction.shape().rank(); ++d) {
        factors.add({kParallel, instruction.shape().dims[d]}, {instruction.dims_attr()[d], d});
      }
      break;
    case Op::kReshape: add_reshape(factors, instruction.operands[0].dims(), instruction.shape().dims); break;
    case Op::kBroadcastInDim: add_broadcast(factors, instruction); break;
    case Op::kView: add_view(factors, instruction); break;
    case Op::kDotGeneral: add_dot(factors, instruction); break;
    case Op::kConvolution: add_convolution(factors, instruction); break;
    case Op::kReduce: add_reduce(factors, instruction); break;
    case Op::kGather: add_gather(factors, instruction); break;
    case Op::kScatter: add_scatter(factors, instruction); break;
    case Op::kExchange: add_exchange(factors, instruction); break;
    default: break;
  }
  return factors;
}

Factors identity_factors(const Shape& shape) { return edge_factors(shape, shape); }

Factors edge_factors(const Shape& whole, const Shape& shard) {
  Factors factors{.arrays = {2, std::vector<Dims>(whole.rank())}, .operand_count = 1};
  for (int64_t d = 0; d < whole.rank(); ++d) {
    if (whole.dims[d] == 0) continue;
    if (whole.dims[d] != shard.dims[d]) factors.add({kParallel, whole.dims[d] / shard.dims[d]}, {d});
    factors.add({kParallel, shard.dims[d]}, {d, d});
  }
  return factors;
}

}  // namespace pumice::partition
