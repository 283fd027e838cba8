#include "graph/collectives.h"

#include <algorithm>

namespace pumice {
namespace {

using enum ExchangeAttrs::Pattern;

// Above this, a second round of waiting costs less than giving every device every part.
constexpr int64_t kMostBytesToGather = 256 << 10;

int64_t largest_group(const Groups& groups) { return std::ssize(std::ranges::max(groups, {}, &Dims::size)); }

Dims inserted(Dims list, int64_t position, int64_t item) {
  list.insert(list.begin() + position, item);
  return list;
}

}  // namespace

Fold fold_with(Op op) {
  return [op](Builder& builder, const Values& parts) {
    const DType dtype = parts[0].dtype();
    const bool widens = is_float(dtype) && bit_width(dtype) < 32 && (op == Op::kAdd || op == Op::kMultiply);
    const DType wide = widens && parts.size() > 1 ? DType::kF32 : dtype;
    Value total = builder.convert(parts[0], wide);
    for (Value part : std::span(parts).subspan(1))
      total = builder.elementwise(op, {total, builder.convert(part, wide)});
    return builder.convert(total, dtype);
  };
}

Value Collectives::all_gather(Value array, int64_t dimension, const Groups& groups) {
  return merge_into(exchange({kGather, groups, "all_gather"}, array), dimension);
}

Value Collectives::all_to_all(Value array, int64_t split_dimension, int64_t concat_dimension, const Groups& groups) {
  const Value parts = split_off(array, split_dimension, largest_group(groups));
  return merge_into(exchange({kDeal, groups, "all_to_all"}, parts), concat_dimension);
}

Value Collectives::reduce_scatter(Value array, int64_t dimension, const Fold& fold, const Groups& groups) {
  const Value parts = split_off(array, dimension, largest_group(groups));
  return fold(builder_, unstack(exchange({kDeal, groups, "reduce_scatter"}, parts)));
}

Value Collectives::all_reduce(Value array, const Fold& fold, const Groups& groups) {
  const int64_t count = largest_group(groups);
  const bool is_even = count * std::ssize(groups) == devices_;
  if (is_even && count > 2 && array.shape().bytes() > kMostBytesToGather / count) {
    return reduce_in_two_steps(array, fold, groups);
  }
  const Values parts = unstack(exchange({kGather, groups, "all_reduce"}, array));
  Value total = fold(builder_, parts);
  for (int64_t size = 1; size < count && !is_even; ++size) {
    Dims has_size(devices_);
    for (const Dims& group : groups) {
      for (int64_t device : group) has_size[device] = std::ssize(group) == size;
    }
    if (!contains(has_size, 1)) continue;
    total = select(builder_.convert(look_up(has_size), DType::kBool),
                   fold(builder_, {parts.begin(), parts.begin() + size}), total);
  }
  return total;
}

// Each device reduces a part, and then all get all parts.
Value Collectives::reduce_in_two_steps(Value array, const Fold& fold, const Groups& groups) {
  const int64_t count = largest_group(groups), elements = array.shape().elements();
  const auto divisible = std::ranges::find_if(array.dims(), [&](int64_t size) { return size % count == 0; });
  if (divisible == array.dims().end()) {
    const int64_t length = round_up(elements, count);
    const Values operands = {builder_.reshape(array, {elements}), builder_.zeros({array.dtype()})};
    const Value padded =
        builder_.add_value(Op::kPad, operands, {array.dtype(), {length}}, PadAttrs{{0}, {length - elements}, {0}});
    return builder_.reshape(builder_.slice(reduce_in_two_steps(padded, fold, groups), 0, 0, elements), array.dims());
  }
  const int64_t dimension = divisible - array.dims().begin();
  const Value parts = exchange({kDeal, groups, "all_reduce"}, split_off(array, dimension, count));
  return merge_into(exchange({kGather, groups, "all_reduce"}, fold(builder_, unstack(parts))), dimension);
}

Value Collectives::permute(Value array, const Groups& pairs, std::string_view name) {
  Dims is_target(devices_);
  for (const Dims& pair : pairs) is_target[pair[1]] = 1;
  const bool moves = std::ranges::any_of(pairs, [](const Dims& pair) { return pair[0] != pair[1]; });
  const Value moved = moves ? exchange({kPairs, pairs, std::string(name)}, array) : array;
  if (!contains(is_target, 0)) return moved;
  return select(builder_.convert(look_up(is_target), DType::kBool), moved, builder_.zeros(array.shape()));
}

Value Collectives::device_number() {
  if (devices_ == 1) return builder_.zeros({DType::kI32});
  return builder_.add_value(Op::kDeviceNumber, {}, {DType::kI32});
}

Value Collectives::position_along(std::span<const Axis> axes) {
  Dims positions = iota_dims(devices_);
  for (int64_t& device : positions) device = pumice::position_along(axes, device);
  return look_up(positions);
}

Value Collectives::select(Value scalar_condition, Value chosen, Value otherwise) {
  return builder_.elementwise(Op::kSelect,
                              {builder_.broadcast(scalar_condition, chosen.dims(), {}), chosen, otherwise});
}

Value Collectives::look_up(const Dims& by_device) {
  if (by_device == iota_dims(devices_)) return device_number();
  std::vector<uint8_t> bytes;
  for (int64_t entry : by_device) {
    std::ranges::copy(Literal::from_integer(DType::kI32, entry).bytes(), std::back_inserter(bytes));
  }
  const Value table = builder_.constant({DType::kI32, std::move(bytes)}, {devices_});
  return builder_.reshape(builder_.add_value(Op::kDynamicSlice, {table, device_number()}, {DType::kI32, {1}}), {});
}

Value Collectives::exchange(ExchangeAttrs attrs, Value array) {
  const int64_t count = largest_group(attrs.groups);
  const Shape shape{array.dtype(), attrs.pattern == kGather ? inserted(array.dims(), 0, count) : array.dims()};
  if (shape.elements() == 0) return builder_.zeros(shape);
  if (count == 1) return builder_.reshape(array, shape.dims);
  Instruction& added = builder_.add(Op::kExchange, {array}, {shape}, std::move(attrs));
  added.has_effects = true;
  return added.result();
}

// Cuts a dimension into `count` parts, and stacks them along a new first one.
Value Collectives::split_off(Value array, int64_t dimension, int64_t count) {
  Dims dims = inserted(array.dims(), dimension, count);
  dims[dimension + 1] /= count;
  const Dims order = inserted(other_dims(std::ssize(dims), Dims{dimension}), 0, dimension);
  return builder_.transpose(builder_.reshape(array, dims), order);
}

Value Collectives::merge_into(Value stack, int64_t dimension) {
  Dims dims(stack.dims().begin() + 1, stack.dims().end());
  dims[dimension] *= stack.dims()[0];
  const Dims order = inserted(other_dims(stack.shape().rank(), Dims{0}), dimension, 0);
  return builder_.reshape(builder_.transpose(stack, order), dims);
}

Values Collectives::unstack(Value stack) {
  const Dims dims(stack.dims().begin() + 1, stack.dims().end());
  Values parts;
  for (int64_t k = 0; k < stack.dims()[0]; ++k)
    parts.push_back(builder_.reshape(builder_.slice(stack, 0, k, k + 1), dims));
  return parts;
}

}  // namespace pumice
