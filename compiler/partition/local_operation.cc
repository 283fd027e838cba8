#include "compiler/partition/local_operation.h"

#include <algorithm>

namespace pumice::partition {
namespace {

// The one device that has a row gives its bits and the others give none, so that no float is touched.
Value fold_bits(Builder& builder, const Values& parts) {
  const Shape& shape = parts[0].shape();
  if (!is_float(shape.dtype)) return fold_with(Op::kOr)(builder, parts);
  const Shape bits{unsigned_type(bit_width(shape.dtype)), shape.dims};
  Values words;
  for (Value part : parts) words.push_back(builder.add_value(Op::kBitcastConvert, {part}, bits));
  return builder.add_value(Op::kBitcastConvert, {fold_with(Op::kOr)(builder, words)}, shape);
}

// The indices of a gather or a scatter, counted from the start of this device's part of the array.
class LocalIndices {
 public:
  LocalIndices(Value indices, int64_t vector_dim, const Dims& indexed_dims, const Dims& moved_dims, const Shape& array,
               const Sharding& sharding, bool clamps, Builder& builder, int64_t devices) {
    const auto is_divided = [&](int64_t d) { return contains(moved_dims, d) && !sharding.dims[d].empty(); };
    if (std::ranges::none_of(indexed_dims, is_divided)) {
      value = indices;
      return;
    }
    const int least_bits = std::ranges::max(array.dims) > INT32_MAX ? 64 : 32;
    if (bit_width(indices.dtype()) < least_bits)
      indices = builder.convert(indices, least_bits == 64 ? DType::kI64 : DType::kI32);
    Values components;
    for (int64_t d : indexed_dims) {
      const int64_t k = std::ssize(components);
      Value& index =
          components.emplace_back(indexed_dims.size() == 1 ? indices : builder.slice(indices, vector_dim, k, k + 1));
      if (!is_divided(d)) continue;
      const auto like = [&](int64_t number) { return builder.integer_like(index, number); };
      if (clamps) index = builder.elementwise(Op::kClamp, {like(0), index, like(array.dims[d] - 1)});
      const int64_t length = array.dims[d] / count_along(sharding.dims[d]);
      const Value start = shard_start(sharding.dims[d], length, index.dtype(), builder, devices);
      index = builder.elementwise(Op::kSubtract, {index, builder.broadcast(start, index.dims(), {})});
      const Value inside = builder.elementwise(Op::kAnd, {builder.compare(Direction::kGe, index, like(0)),
                                                          builder.compare(Direction::kLt, index, like(length))});
      is_here = is_here ? builder.elementwise(Op::kAnd, {*is_here, inside}) : inside;
    }
    value = components.size() == 1
                ? components[0]
                : builder.add_value(Op::kConcatenate, components, indices.shape(), DimsAttrs{{vector_dim}});
    is_here = builder.reshape(*is_here, pick(indices.dims(), other_dims(indices.shape().rank(), Dims{vector_dim})));
  }

  Value value;
  std::optional<Value> is_here;  // For each index vector. Unset where no indexed dimension is divided.
};

Instruction& add_like(const Instruction& model, Values operands, std::vector<Shape> shapes, Builder& builder) {
  Instruction& added = builder.add(model.op, std::move(operands), std::move(shapes), model.attributes);
  added.has_effects = model.has_effects;
  for (const auto& region : model.regions) added.add_region(region->clone());
  return added;
}

Value add_gather(const Instruction& whole, const Sharding& sharding, const Values& operands, const Shape& shape,
                 Builder& builder, int64_t devices) {
  GatherAttrs attrs = whole.as<GatherAttrs>();
  const LocalIndices indices(operands[1], attrs.index_vector_dim, attrs.start_index_map, attrs.collapsed_slice_dims,
                             whole.operands[0].shape(), sharding, true, builder, devices);
  for (size_t d = 0; d < sharding.dims.size(); ++d) {
    attrs.slice_sizes[d] = std::min(attrs.slice_sizes[d], operands[0].dims()[d]);
  }
  const Value rows = builder.add_value(Op::kGather, {operands[0], indices.value}, shape, attrs);
  if (!indices.is_here) return rows;
  const Value is_here = builder.broadcast(*indices.is_here, shape.dims, other_dims(shape.rank(), attrs.offset_dims));
  return builder.elementwise(Op::kSelect, {is_here, rows, builder.zeros(shape)});
}

Values add_partial_results(const Instruction& whole, const DividedOperation& divided, Values operands, Builder& builder,
                           int64_t devices) {
  std::vector<Shape> shapes;
  for (const Shape& shape : whole.shapes) shapes.push_back(divided.results[shapes.size()].shard_of(shape));
  if (whole.op == Op::kGather) return {add_gather(whole, divided.operands[0], operands, shapes[0], builder, devices)};
  if (whole.op == Op::kScatter) {  // It drops the rows of other devices as it does any that is out of range.
    const auto& attrs = whole.as<ScatterAttrs>();
    Value& indices = operands[shapes.size()];
    indices = LocalIndices(indices, attrs.index_vector_dim, attrs.scatter_dims_to_operand_dims,
                           attrs.inserted_window_dims, whole.shape(), divided.operands[0], false, builder, devices)
                  .value;
  }
  Instruction& local = add_like(whole, std::move(operands), std::move(shapes), builder);
  if (auto* scatter = std::get_if<ScatterAttrs>(&local.attributes)) scatter->indices_are_sorted = false;
  if (auto* slice = std::get_if<SliceAttrs>(&local.attributes)) {
    std::ranges::transform(slice->limits, local.operands[0].dims(), slice->limits.begin(), std::ranges::min);
  }
  return local.results();
}

// Unset for a reduction whose combiner is more than one plain operation.
std::optional<Op> combining_operation(const Instruction& whole) {
  if (whole.op != Op::kReduce) return Op::kAdd;
  const std::optional<Op> op = lone_operation(*whole.regions[0]);
  return op && is_elementwise(*op) && op != Op::kCompare ? op : std::nullopt;
}

Values reduce_again(const Instruction& reduce, const Values& partial, const Values& starts, const Axes& axes,
                    Builder& builder, int64_t devices) {
  Values operands;
  std::vector<Shape> shapes;
  for (Value part : partial) {
    const Value row = builder.reshape(part, concat(Dims{1}, part.dims()));
    operands.push_back(Collectives(builder, devices).all_gather(row, 0, groups_along(axes, devices)));
    shapes.push_back(part.shape());
  }
  operands.insert(operands.end(), starts.begin(), starts.end());
  Instruction& again = add_like(reduce, std::move(operands), std::move(shapes), builder);
  again.attributes = DimsAttrs{{0}};
  return again.results();
}

}  // namespace

Values add_local_operation(const Instruction& whole, const DividedOperation& divided, Values operands,
                           std::span<const Sharding* const> wanted, Builder& builder, int64_t devices) {
  Values results = add_partial_results(whole, divided, operands, builder, devices);
  const std::optional<Op> combining = combining_operation(whole);
  const bool is_sum = divided.reduced.empty() || (combining == Op::kAdd && whole.op != Op::kGather);
  if (!is_sum && !combining) {
    results = reduce_again(whole, results, {operands.begin() + std::ssize(results), operands.end()}, divided.reduced,
                           builder, devices);
  }
  for (size_t k = 0; k < results.size(); ++k) {
    Shard shard{results[k], divided.results[k]};
    if (!is_sum && !combining) {
      shard.sharding.unreduced.clear();
    } else if (!is_sum) {
      const Sharding reduced{wanted[k]->dims, {}};
      shard = {reshard(shard, reduced, builder, devices, whole.op == Op::kGather ? fold_bits : fold_with(*combining)),
               reduced};
    }
    results[k] = reshard(shard, *wanted[k], builder, devices);
  }
  return results;
}

Values add_lone_transfer(const Instruction& transfer, const Values& operands, Builder& builder, DeviceGrid grid) {
  const int64_t chosen = *transfer.as<ChannelAttrs>().only_device;
  if (chosen < 0 || chosen >= grid.partitions)
    fail_at(transfer, Code::kInvalidArgument, "there is no device {}", chosen);
  Collectives collectives(builder, grid.devices());
  const Value partition = collectives.position_along(Axes{{1, grid.partitions}});
  Values passed = {builder.compare(Direction::kEq, partition, builder.integer_like(partition, chosen))};
  passed.insert(passed.end(), operands.begin(), operands.end());
  Instruction& choice = builder.add(Op::kCase, passed, transfer.shapes);
  choice.has_effects = true;
  for (const bool transfers : {true, false}) {
    Builder branch(choice.add_region(std::make_unique<Computation>()), choice.origin);
    Values parameters, results;
    for (Value operand : operands) parameters.push_back(branch.parameter(operand.shape()));
    if (transfers) results = add_like(transfer, parameters, transfer.shapes, branch).results();
    while (results.size() + 1 < transfer.shapes.size())
      results.push_back(branch.zeros(transfer.shapes[results.size()]));
    if (!transfers) results.push_back(parameters.back());
    branch.finish(results);
  }

  Groups pairs;
  for (int64_t target : iota_dims(grid.devices()))
    pairs.push_back({target - target % grid.partitions + chosen, target});
  Values results = choice.results();
  for (Value& array : std::span(results).first(results.size() - 1)) array = collectives.permute(array, pairs, "recv");
  return results;
}

}  // namespace pumice::partition
