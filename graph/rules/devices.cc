// The operations that concern several devices.
#include <algorithm>

#include "graph/rules/checks.h"

namespace pumice::rules {

void check_groups(const ExchangeAttrs& attrs, int64_t devices) {
  const bool has_pairs = attrs.pattern == ExchangeAttrs::Pattern::kPairs;
  std::vector<bool> receives(devices);
  for (const Dims& group : attrs.groups) {
    require(!has_pairs || group.size() == 2, "a pair must have two devices, not {}", group.size());
    require(attrs.pattern != ExchangeAttrs::Pattern::kDeal || group.size() == attrs.groups[0].size(),
            "its groups must be equally large");
    for (int64_t device : std::span(group).subspan(has_pairs)) {
      require(!receives[device], "it lists device {} twice", device);
      receives[device] = true;
    }
  }
  const auto missing = std::find(receives.begin(), receives.end(), false);
  require(has_pairs || missing == receives.end(), "no group has device {}", missing - receives.begin());
}

void check_exchange(const Instruction& exchange) {
  const auto& attrs = attributes_of<ExchangeAttrs>(exchange);
  require(exchange.has_effects && !attrs.groups.empty(), "it must have groups, and be marked as having effects");
  const int64_t count = std::ssize(std::ranges::max(attrs.groups, {}, &Dims::size));
  const Shape& operand = exchange.operands[0].shape();
  require(operand.dtype != DType::kToken, "it cannot take a token");
  require(attrs.pattern != ExchangeAttrs::Pattern::kDeal || (operand.rank() > 0 && operand.dims[0] == count),
          "its operand must have a row for each device of a group");
  require_result(exchange, operand.dtype,
                 attrs.pattern == ExchangeAttrs::Pattern::kGather ? concat(Dims{count}, operand.dims) : operand.dims);
}

void check_sharded(const Instruction& instruction) {
  const auto& request = attributes_of<ShardingRequest>(instruction);
  const Shape &operand = instruction.operands[0].shape(), &result = instruction.shape();
  const bool leaves = instruction.op == Op::kLeaveManual;
  require(std::ssize(request.sharding.dims) == (leaves ? result : operand).rank(), "its sharding has another rank");
  require_shape(leaves ? operand : result, manual_shard_of(leaves ? result : operand, request), "the shard");
}

}  // namespace pumice::rules
