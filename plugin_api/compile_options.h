// The protobuf messages of XLA that pass through PJRT.
#pragma once

#include <string>
#include <string_view>

#include "graph/sharding.h"

namespace pumice::plugin {

// What Pumice reads of a CompileOptionsProto.
struct HostOptions {
  DeviceGrid grid;
  Dims device_ids;  // By device number.
  std::vector<bool> may_shard_parameters, may_shard_results;
};

HostOptions read_compile_options(std::string_view compile_options);           // Which may be empty.
std::string device_assignment(const HostOptions& options);                    // A DeviceAssignmentProto.
std::string op_sharding(const ShardingRequest& request, int64_t partitions);  // An OpSharding.

}  // namespace pumice::plugin
