#include "compiler/partition/partition.h"

#include <algorithm>

#include "compiler/partition/local_operation.h"
#include "compiler/partition/propagation.h"
#include "compiler/passes/regions.h"
#include "compiler/passes/steps.h"

namespace pumice {
namespace partition {
namespace {

// A larger weight is gathered again for each use, or a fully sharded step would hold all of them whole at once.
constexpr int64_t kMostBytesOfKeptWeight = 16 << 10;

bool is_weight(Value value) {
  while (value.def->operands.size() == 1 && value.def->regions.empty()) value = value.def->operands[0];
  return value.op() == Op::kParameter;
}

Sharding without_manual_axes(Sharding sharding, const Instruction& edge) {
  const auto is_manual = [&](Axis axis) { return has_axis(edge.as<ShardingRequest>().manual, axis); };
  for (Axes& axes : sharding.dims) std::erase_if(axes, is_manual);
  std::erase_if(sharding.unreduced, is_manual);
  return sharding;
}

class Partitioner {
 public:
  explicit Partitioner(Module& module) : module_(module), propagation_(module), devices_(module.grid.devices()) {}

  std::vector<GatheredOperation> run() && {
    const Computation& whole = *module_.entry;
    auto entry = start_computation(whole);
    for (int k = 0; k < whole.parameter_count(); ++k) {
      Shard& shard = shards_[whole.parameter(k)][0];
      module_.parameter_shardings[k].sharding = shard.sharding;
      shard.value = reorder(shard.value, module_.parameter_shardings[k].device_order, true, *entry);
    }
    add_instructions(whole, *entry);
    Values results;
    for (Value returned : whole.returned()) {
      ShardingRequest& request = module_.result_shardings[results.size()];
      request.sharding = propagation_.of_result(results.size());
      results.push_back(reorder(shard_of(returned, request.sharding, *entry), request.device_order, false, *entry));
    }
    Builder(*entry, whole.terminator().origin).finish(results);

    for (int k = 0; k < entry->parameter_count(); ++k) {
      std::optional<int>& heir = module_.donations[k].result;
      if (heir && entry->parameter(k).shape().bytes() != results[*heir].shape().bytes()) heir.reset();
    }
    module_.entry = std::move(entry);
    return std::move(gathered_);
  }

 private:
  std::unique_ptr<Computation> start_computation(const Computation& whole) {
    auto local = std::make_unique<Computation>();
    local->name = whole.name;
    for (Value parameter : whole.parameters()) {
      const Sharding& sharding = propagation_.of(parameter);
      shards_[parameter] = {
          {Builder(*local, parameter.def->origin).parameter(sharding.shard_of(parameter.shape())), sharding}};
    }
    return local;
  }

  void add_instructions(const Computation& whole, Computation& local) {
    for (const auto& instruction : whole.instructions) {
      const Op op = instruction->op;
      if (op == Op::kParameter || op == Op::kReturn || is_made_on_demand(*instruction)) continue;
      const Values results = local_results(*instruction, local);
      for (Value result : instruction->results()) shards_[result] = {{results[result.index], propagation_.of(result)}};
    }
  }

  // In the shardings that propagation has found for them.
  Values local_results(const Instruction& whole, Computation& local) {
    Builder builder(local, whole.origin);
    switch (whole.op) {
      case Op::kShard: return {shard_of(whole.operands[0], propagation_.of(whole.result()), local)};
      case Op::kEnterManual: {
        const Sharding& outside = propagation_.entering(whole);
        return {reshard({shard_of(whole.operands[0], outside, local), without_manual_axes(outside, whole)},
                        propagation_.of(whole.result()), builder, devices_)};
      }
      case Op::kLeaveManual:
        return {shard_of(whole.operands[0], without_manual_axes(propagation_.of(whole.result()), whole), local)};
      case Op::kOptimizationBarrier:
      case Op::kWhile:
      case Op::kCase: return add_carrier(whole, local);
      default: return add_divided(whole, local);
    }
  }

  // For an instruction that only passes arrays on, to its results or to its regions.
  Values add_carrier(const Instruction& whole, Computation& local) {
    Values operands;
    for (Value operand : whole.operands) {
      const int k = static_cast<int>(operands.size()), passed = k - first_passed_operand(whole);
      const Sharding wanted = whole.regions.empty() ? propagation_.of(whole.result(k))
                              : passed < 0          ? Sharding()
                                                    : propagation_.of(whole.regions[0]->parameter(passed));
      operands.push_back(shard_of(operand, wanted, local));
    }
    Instruction& added = Builder(local, whole.origin).add(whole.op, std::move(operands), {}, whole.attributes);
    for (Value result : whole.results()) added.shapes.push_back(propagation_.of(result).shard_of(result.shape()));
    added.has_effects = whole.has_effects;
    for (const auto& region : whole.regions) {
      const bool is_condition = whole.op == Op::kWhile && added.regions.empty();
      Computation& inner = added.add_region(start_computation(*region));
      add_instructions(*region, inner);
      Values results;
      for (Value returned : region->returned()) {
        const int k = static_cast<int>(results.size());
        results.push_back(shard_of(returned, is_condition ? Sharding() : propagation_.of(whole.result(k)), inner));
      }
      Builder(inner, region->terminator().origin).finish(std::move(results));
      for (const auto& instruction : inner.instructions) added.has_effects |= instruction->has_effects;
    }
    return added.results();
  }

  // A broadcast is not there yet, but its operand is.
  Sharding held_sharding(Value value) const {
    if (value.op() != Op::kBroadcastInDim || !is_made_on_demand(*value.def)) return propagation_.of(value);
    const Factors factors = factors_of(*value.def);
    return factors.sharding_of(1, factors.division_of(0, held_sharding(value.def->operands[0])));
  }

  Values add_divided(const Instruction& whole, Computation& local) {
    std::vector<Sharding> held;
    for (Value operand : whole.operands) held.push_back(held_sharding(operand));
    std::vector<const Sharding*> shardings;
    for (Value operand : whole.operands) {
      const Sharding& sharding = held[shardings.size()];
      shardings.push_back(is_made_on_demand(*operand.def) && sharding.all_axes().empty() ? nullptr : &sharding);
    }
    for (Value result : whole.results()) shardings.push_back(&propagation_.of(result));
    const DividedOperation divided = divide(whole, shardings);
    if (divided.gathers) gathered_.push_back({std::string(op_info(whole.op).name), whole.origin.location});

    Values operands;
    for (Value operand : whole.operands)
      operands.push_back(shard_of(operand, divided.operands[operands.size()], local));
    Builder builder(local, whole.origin);
    const auto wanted = std::span(shardings).subspan(operands.size());
    const auto* channel = std::get_if<ChannelAttrs>(&whole.attributes);
    if (!channel || !channel->only_device)
      return add_local_operation(whole, divided, operands, wanted, builder, devices_);
    Values results = add_lone_transfer(whole, operands, builder, module_.grid);
    for (size_t k = 0; k < results.size(); ++k) {
      results[k] = reshard({results[k], divided.results[k]}, *wanted[k], builder, devices_);
    }
    return results;
  }

  Value shard_of(Value whole, const Sharding& wanted, Computation& local) {
    std::vector<Shard>& known = shards_[whole];
    if (const auto found = std::ranges::find(known, wanted, &Shard::sharding); found != known.end())
      return found->value;
    Builder builder(local, whole.def->origin);
    const Shard source = is_made_on_demand(*whole.def) ? make(*whole.def, {wanted.dims, {}}, local)
                                                       : std::ranges::min(known, {}, [&](const Shard& shard) {
                                                           return reshard_cost(whole.shape(), shard.sharding, wanted);
                                                         });
    const Value shard = reshard(source, wanted, builder, devices_);
    const int64_t bytes = shard.shape().bytes();
    if (bytes <= std::max(source.value.shape().bytes(), kMostBytesOfKeptWeight) || !is_weight(whole)) {
      known.push_back({shard, wanted});
    }
    return shard;
  }

  Shard make(const Instruction& whole, const Sharding& sharding, Computation& local) {
    Values operands;
    if (whole.op == Op::kBroadcastInDim) {
      const Factors factors = factors_of(whole);
      operands.push_back(shard_of(whole.operands[0], factors.sharding_of(0, factors.division_of(1, sharding)), local));
    }
    Builder builder(local, whole.origin);
    const Shape shape = sharding.shard_of(whole.shape());
    if (whole.op != Op::kIota || sharding.dims[whole.dims_attr()[0]].empty()) {
      return {builder.add_value(whole.op, operands, shape, whole.attributes), sharding};
    }
    const int64_t d = whole.dims_attr()[0];
    const DType counter = whole.shape().dims[d] > INT32_MAX ? DType::kI64 : DType::kI32;
    const Value start = shard_start(sharding.dims[d], shape.dims[d], counter, builder, devices_);
    const Values terms = {builder.iota({counter, shape.dims}, d), builder.broadcast(start, shape.dims, {})};
    return {builder.convert(builder.elementwise(Op::kAdd, terms), shape.dtype), sharding};
  }

  // Between the order in which the caller holds the shards and that of the program.
  Value reorder(Value shard, const Dims& order, bool from_caller, Computation& local) const {
    if (order.empty() || shard.dtype() == DType::kToken) return shard;
    Groups pairs;
    for (int64_t own : iota_dims(devices_)) {
      const int64_t partition = own % std::ssize(order), callers = own - partition + order[partition];
      pairs.push_back(from_caller ? Dims{callers, own} : Dims{own, callers});
    }
    Builder builder(local, shard.def->origin);
    return Collectives(builder, devices_).permute(shard, pairs);
  }

  Module& module_;
  const Propagation propagation_;
  const int64_t devices_;
  std::unordered_map<Value, std::vector<Shard>> shards_;  // The first is in the sharding that propagation has found.
  std::vector<GatheredOperation> gathered_;
};

// A list of one speaks for all.
void close_unless_free(std::vector<ShardingRequest>& requests, const std::vector<bool>& is_free) {
  for (size_t k = 0; k < requests.size(); ++k) {
    const size_t entry = is_free.size() == 1 ? 0 : k;
    if (entry >= is_free.size() || !is_free[entry]) requests[k].open.assign(requests[k].open.size(), false);
  }
}

}  // namespace
}  // namespace partition

std::vector<GatheredOperation> partition_module(Module& module, const CompileOptions& options) {
  inline_calls(*module.entry);
  remove_dead_code(*module.entry);
  partition::close_unless_free(module.parameter_shardings, options.may_shard_parameters);
  partition::close_unless_free(module.result_shardings, options.may_shard_results);
  return partition::Partitioner(module).run();
}

}  // namespace pumice
