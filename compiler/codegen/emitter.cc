#include "compiler/codegen/emitter.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/scalar.h"

namespace pumice {
namespace {

constexpr std::string_view kTrue = "true";
constexpr std::string_view kFalse = "false";

// Up to this many, all of a concatenation's operands are read and one is chosen, which keeps the loads wide.
constexpr size_t kMostSelectedOperands = 4;

// Fusion keeps far below these, but it cannot cut a combiner. Glslang recurses once for each branch.
constexpr int64_t kMostEvaluations = 1 << 20;
constexpr int kMostBranches = 1 << 13;

}  // namespace

Emitter::Key Emitter::key(Value value, const Index& offset) {
  return {numbers_.emplace(value.def, numbers_.size()).first->second, value.index, offset};
}

void Emitter::bind(Value value, const Index& offset, std::string variable) {
  elements_[key(value, offset)] = std::move(variable);
}

std::string Emitter::element(Value value, const Index& offset) {
  if (++evaluations_ > kMostEvaluations || block_.branches() > kMostBranches) {
    fail_at(*value.def, Code::kResourceExhausted, "its kernel is past the limit of {} values or {} branches",
            kMostEvaluations, kMostBranches);
  }
  if (const auto known = elements_.find(key(value, offset)); known != elements_.end()) return known->second;
  std::string variable = compute(value, offset);
  bind(value, offset, variable);
  return variable;
}

std::string Emitter::element_at(Value value, const Position& position) {
  return element(value, algebra().flatten(position, value.dims()));
}

// Lanes that each confined their own position could not load as one. So they load the nearest run that lies inside, and
// shift it. `confined` equals `wanted` in the lanes whose element counts.
std::string Emitter::element_at_edge(Value source, Position confined, const Position& wanted) {
  const auto differs_by_lane = [&](const Index& index) { return !algebra().is_common(index); };
  const auto d = std::ranges::find_if(confined, differs_by_lane) - confined.begin();
  const int lanes = algebra().lanes();
  if (!block_.lanes_are_in_step() || std::ranges::count_if(confined, differs_by_lane) != 1 ||
      algebra().stride_of(confined[d]) || algebra().stride_of(wanted[d]) != 1 || source.dims()[d] < lanes) {
    return element_at(source, confined);
  }
  const int64_t last_start = source.dims()[d] - lanes;
  const std::string first = block_.text(wanted[d] + algebra().lane() * -1);
  const std::string start = block_.declare("uint", fmt::format("uint(clamp(int({}), 0, {}))", first, last_start));
  confined[d] = algebra().common_variable(start, last_start + 1) + algebra().lane();
  return block_.shuffle(source.dtype(), element_at(source, confined), "subgroup_shuffle",
                        fmt::format("({} - {}) % {}u", block_.text(wanted[d]), start, lanes));
}

std::string Emitter::convert(DType from, DType to, const std::string& variable) {
  return from == to ? variable : block_.declare(register_type(to), convert_expression(from, to, variable));
}

std::string Emitter::compute(Value value, const Index& offset) {
  const Instruction& instruction = *value.def;
  if (const Literal* splat = splat_of(value)) return scalar_literal(*splat);
  if (arrays_.contains(value)) return element_in_registers(value, offset);
  if (instruction.op == Op::kParameter) return read_parameter_(block_, value, offset);
  if (instruction.op == Op::kIota) return iota(instruction, offset);
  if (instruction.op == Op::kReshape) return element(instruction.operands[0], offset);
  if (instruction.op == Op::kOptimizationBarrier) return element(instruction.operands[value.index], offset);
  if (op_class(instruction.op) == OpClass::kMover) return move(instruction, algebra().unflatten(offset, value.dims()));
  if (!is_elementwise(instruction.op)) return element_in_registers(value, offset);
  std::vector<std::string> operands;
  for (Value operand : instruction.operands) operands.push_back(element(operand, offset));
  return block_.declare(register_type(value.dtype()), elementwise_expression(instruction, operands));
}

std::string Emitter::iota(const Instruction& instruction, const Index& offset) {
  const Shape& shape = instruction.shape();
  const Index count = algebra().unflatten(offset, shape.dims)[instruction.dims_attr()[0]];
  const DType counter = block_.has_wide_offsets() ? DType::kI64 : DType::kI32;
  const std::string_view type = register_type(counter);
  return convert(counter, shape.dtype, block_.declare(type, fmt::format("{}({})", type, block_.text(count))));
}

std::string Emitter::move(const Instruction& mover, Position position) {
  const Value source = mover.operands[0];
  Position from(source.dims().size());
  switch (mover.op) {
    case Op::kPad: return pad(mover, std::move(position));
    case Op::kConcatenate: return concatenate(mover, position);
    case Op::kGather: return gather(mover, position);
    case Op::kBroadcastInDim:
      for (size_t d = 0; d < from.size(); ++d) {
        if (source.dims()[d] != 1) from[d] = position[mover.dims_attr()[d]];
      }
      break;
    case Op::kTranspose:
      for (size_t d = 0; d < from.size(); ++d) from[mover.dims_attr()[d]] = position[d];
      break;
    case Op::kReverse:
      from = position;
      for (int64_t d : mover.dims_attr()) from[d] = position[d] * -1 + (source.dims()[d] - 1);
      break;
    case Op::kSlice:
      for (size_t d = 0; d < from.size(); ++d) {
        from[d] = position[d] * mover.as<SliceAttrs>().strides[d] + mover.as<SliceAttrs>().starts[d];
      }
      break;
    case Op::kView: {
      const auto& view = mover.as<ViewAttrs>();
      for (size_t d = 0; d < from.size(); ++d) from[d].constant = view.starts[d];
      for (size_t r = 0; r < position.size(); ++r)
        from[view.dims[r]] = from[view.dims[r]] + position[r] * view.steps[r];
      break;
    }
    case Op::kDynamicSlice:
      for (size_t d = 0; d < from.size(); ++d) {
        from[d] = position[d] + clamped_start(mover.operands[d + 1], {}, source.dims()[d] - mover.shape().dims[d]);
      }
      break;
    default: fail_at(mover, Code::kInternal, "has no index map");
  }
  return element_at(source, from);
}

Index Emitter::clamped_start(Value starts, const Index& offset, int64_t highest) {
  if (highest == 0) return {};
  const DType dtype = starts.dtype();
  if (const Literal* splat = splat_of(starts)) {
    const int64_t start = splat->integer();
    return {.constant = start < 0 && !is_signed(dtype) ? highest : std::clamp<int64_t>(start, 0, highest)};
  }
  const std::string start = element(starts, offset);
  const auto [entry, added] = starts_.try_emplace({start, highest});
  if (added) {
    const std::string_view wider = register_width(dtype) == 64 ? "uint64_t" : "Offset";
    std::string clamped = fmt::format("Offset(min({0}({1}), {0}({2})))", wider, start, block_.number(highest));
    if (is_signed(dtype)) clamped = fmt::format("{} < {}(0) ? Offset(0) : {}", start, register_type(dtype), clamped);
    const std::string name = block_.declare("Offset", clamped);
    entry->second = algebra().all_lanes_run() && algebra().is_common(offset)
                        ? algebra().common_variable(name, highest + 1)
                        : algebra().variable(name, highest + 1);
  }
  return entry->second;
}

Index Emitter::updated_offset(const Instruction& update_slice, const Index& offset) {
  const Dims &dims = update_slice.shape().dims, &sizes = update_slice.operands[1].dims();
  Position position = algebra().unflatten(offset, sizes);
  for (size_t d = 0; d < dims.size(); ++d) {
    position[d] = position[d] + clamped_start(update_slice.operands[d + 2], {}, dims[d] - sizes[d]);
  }
  return algebra().flatten(position, dims);
}

std::string Emitter::in_range(const Index& x, int64_t extent) {
  const int64_t lowest = algebra().lowest(x);
  const int64_t highest = algebra().highest(x);
  if (highest < 0 || lowest >= extent) return std::string(kFalse);
  if (lowest >= 0 && highest < extent) return std::string(kTrue);
  return fmt::format("{} < {}", block_.text(x), block_.number(extent));
}

std::string Emitter::pad(const Instruction& instruction, Position position) {
  const auto& padding = instruction.as<PadAttrs>();
  const Value source = instruction.operands[0];
  std::string filler = element(instruction.operands[1], {});
  std::vector<std::string> conditions;
  Position wanted;
  for (size_t d = 0; d < position.size(); ++d) {
    const int64_t step = source.dims()[d] > 1 ? padding.interior[d] + 1 : 1;
    const int64_t span = (source.dims()[d] - 1) * step + 1;
    const Index shifted = position[d] + -padding.low[d];
    const Index inside = algebra().confine(shifted, span);
    conditions.push_back(in_range(shifted, span));
    conditions.push_back(in_range(algebra().modulo(inside, step), 1));
    position[d] = algebra().divide(inside, step);
    wanted.push_back(step == 1 ? shifted : position[d]);
  }
  if (std::ranges::count(conditions, kFalse) > 0) return filler;
  std::erase(conditions, kTrue);
  std::string kept = element_at_edge(source, position, wanted);
  if (conditions.empty()) return kept;
  return block_.declare(register_type(source.dtype()),
                        fmt::format("{} ? {} : {}", fmt::join(conditions, " && "), kept, filler));
}

std::string Emitter::concatenate(const Instruction& instruction, const Position& position) {
  const int64_t dimension = instruction.dims_attr()[0];
  const DType dtype = instruction.shape().dtype;
  std::string chosen;
  int64_t start = 0;
  for (Value part : instruction.operands) {
    const int64_t size = part.dims()[dimension];
    const Index shifted = position[dimension] + -std::exchange(start, start + size);
    const std::string condition = size == 0 ? std::string(kFalse) : in_range(shifted, size);
    if (condition == kFalse) continue;
    Position from = position, wanted = position;
    wanted[dimension] = shifted;
    from[dimension] = algebra().confine(shifted, size);
    if (condition == kTrue) return element_at(part, from);
    if (chosen.empty()) {
      chosen = block_.declare(register_type(dtype), element_at_edge(part, from, wanted));
    } else if (instruction.operands.size() <= kMostSelectedOperands) {
      block_.statement(fmt::format("{0} = {1} ? {2} : {0};", chosen, condition, element_at_edge(part, from, wanted)));
    } else {
      auto outer_elements = elements_;
      auto outer_starts = starts_;
      auto outer_arrays = arrays_;
      block_.open_if(condition);
      block_.statement(fmt::format("{} = {};", chosen, element_at(part, from)));
      block_.close_if();
      elements_ = std::move(outer_elements);
      starts_ = std::move(outer_starts);
      arrays_ = std::move(outer_arrays);
    }
  }
  return chosen;
}

std::string Emitter::gather(const Instruction& instruction, const Position& position) {
  const auto& dims = instruction.as<GatherAttrs>();
  const Value source = instruction.operands[0];
  const Value starts = instruction.operands[1];

  Position in_starts;
  for (int64_t d : other_dims(instruction.shape().rank(), dims.offset_dims)) in_starts.push_back(position[d]);
  const bool has_vector_dim = dims.index_vector_dim < starts.shape().rank();
  if (has_vector_dim) in_starts.emplace(in_starts.begin() + dims.index_vector_dim);

  Position from(source.dims().size());
  const Dims sliced = other_dims(source.shape().rank(), concat(dims.collapsed_slice_dims, dims.operand_batching_dims));
  for (size_t k = 0; k < sliced.size(); ++k) from[sliced[k]] = position[dims.offset_dims[k]];
  for (size_t k = 0; k < dims.operand_batching_dims.size(); ++k) {
    from[dims.operand_batching_dims[k]] = in_starts[dims.start_indices_batching_dims[k]];
  }
  for (int64_t k = 0; k < dims.start_index_map.size(); ++k) {
    const int64_t d = dims.start_index_map[k];
    if (has_vector_dim) in_starts[dims.index_vector_dim] = {.constant = k};
    const int64_t highest = source.dims()[d] - std::max<int64_t>(dims.slice_sizes[d], 1);
    from[d] = from[d] + clamped_start(starts, algebra().flatten(in_starts, starts.dims()), highest);
  }
  return element_at(source, from);
}

}  // namespace pumice
