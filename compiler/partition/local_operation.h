// One device's part of a divided operation.
#pragma once

#include "compiler/partition/division.h"
#include "compiler/partition/reshard.h"

namespace pumice::partition {

// `operands` are shards, as `divided` takes them. Gives the shards of the results in the `wanted` shardings.
Values add_local_operation(const Instruction& whole, const DividedOperation& divided, Values operands,
                           std::span<const Sharding* const> wanted, Builder& builder, int64_t devices);

// A transfer that one partition makes for all. Its arrays are whole.
Values add_lone_transfer(const Instruction& transfer, const Values& operands, Builder& builder, DeviceGrid grid);

}  // namespace pumice::partition
