#include "plugin_api/compile_options.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "graph/limits.h"

namespace pumice::plugin {
namespace {

using protozero::pbf_reader;
using enum protozero::pbf_wire_type;

// Field numbers, message by message.
constexpr uint32_t kTupledArguments = 2, kBuildOptions = 3;
constexpr uint32_t kDeviceOrdinal = 1, kReplicas = 4, kPartitions = 5, kAssignment = 9, kMayShardResults = 12,
                   kMayShardParameters = 18;
constexpr uint32_t kReplicaCount = 1, kComputationCount = 2, kComputationDevices = 3;
constexpr uint32_t kDeviceIds = 1;
constexpr uint32_t kShardingType = 1, kTileCounts = 3, kTileDevices = 4, kReplicatesLast = 6, kLastTileTypes = 8;

constexpr int32_t kReplicatedType = 0, kTiledType = 3, kUnreducedType = 6;

// These read the first occurrence of a field, and give protobuf's default where it is absent.
pbf_reader message_field(pbf_reader message, uint32_t field) {
  return message.next(field, length_delimited) ? message.get_message() : pbf_reader("", 0);
}

int64_t integer_field(pbf_reader message, uint32_t field) {
  return message.next(field, varint) ? message.get_int64() : 0;
}

template <typename T>
std::vector<T> packed_field(pbf_reader message, uint32_t field) {
  if (!message.next(field, length_delimited)) return {};
  const auto items = message.get_packed_int64();
  return std::vector<T>(items.begin(), items.end());
}

// It lists the replicas of each partition.
Dims read_assignment(pbf_reader assignment, DeviceGrid grid) {
  std::vector<Dims> partitions;
  while (assignment.next(kComputationDevices, length_delimited)) {
    partitions.push_back(packed_field<int64_t>(assignment.get_message(), kDeviceIds));
  }
  if (std::ranges::all_of(partitions, &Dims::empty)) return {};
  if (std::ssize(partitions) != grid.partitions ||
      std::ranges::any_of(partitions, [&](const Dims& ids) { return std::ssize(ids) != grid.replicas; })) {
    fail(Code::kInvalidArgument, "the device assignment is not for {} replicas of {} partitions", grid.replicas,
         grid.partitions);
  }
  Dims ids = iota_dims(grid.devices());
  for (int64_t& number : ids) number = partitions[number % grid.partitions][number / grid.partitions];
  return ids;
}

HostOptions read_host_options(pbf_reader message) {
  if (integer_field(message, kTupledArguments)) fail(Code::kUnimplemented, "Pumice does not take tupled arguments");
  const pbf_reader build = message_field(message, kBuildOptions);
  const auto count = [&](uint32_t field) { return std::max(saturated(integer_field(build, field)), 1); };
  const DeviceGrid grid{count(kReplicas), count(kPartitions)};
  check_limit(grid.devices(), kMaxDevices, "devices");
  Dims ids = read_assignment(message_field(build, kAssignment), grid);
  if (ids.empty()) {
    ids = grid.devices() > 1 ? iota_dims(grid.devices())
                             : Dims{std::max<int64_t>(integer_field(build, kDeviceOrdinal), 0)};
  }
  for (int64_t id : ids) {
    if (std::ranges::count(ids, id) > 1)
      fail(Code::kInvalidArgument, "the device assignment lists device {} twice", id);
  }
  return {grid, ids, packed_field<bool>(build, kMayShardParameters), packed_field<bool>(build, kMayShardResults)};
}

}  // namespace

HostOptions read_compile_options(std::string_view compile_options) {
  try {
    return read_host_options(pbf_reader(compile_options.data(), compile_options.size()));
  } catch (const protozero::exception& error) {
    fail(Code::kInvalidArgument, "the compile options are damaged: {}", error.what());
  }
}

std::string device_assignment(const HostOptions& options) {
  const DeviceGrid& grid = options.grid;
  std::string bytes;
  protozero::pbf_writer assignment(bytes);
  assignment.add_int64(kReplicaCount, grid.replicas);
  assignment.add_int64(kComputationCount, grid.partitions);
  for (int64_t partition = 0; partition < grid.partitions; ++partition) {
    Dims ids = iota_dims(grid.replicas);
    for (int64_t& replica : ids) replica = options.device_ids[replica * grid.partitions + partition];
    protozero::pbf_writer(assignment, kComputationDevices).add_packed_int64(kDeviceIds, ids.begin(), ids.end());
  }
  return bytes;
}

// The partitions fill a grid that has a dimension for each of the array's, then one for terms and one for copies.
std::string op_sharding(const ShardingRequest& request, int64_t partitions) {
  const Sharding& sharding = request.sharding;
  Axes axes;
  Dims counts;
  for (const Axes& dimension : sharding.dims) {
    axes.insert(axes.end(), dimension.begin(), dimension.end());
    counts.push_back(count_along(dimension));
  }
  axes.insert(axes.end(), sharding.unreduced.begin(), sharding.unreduced.end());
  if (axes.empty()) return {};
  Dims devices = iota_dims(partitions);
  std::ranges::stable_sort(devices, {}, [&](int64_t device) { return position_along(axes, device); });
  if (!request.device_order.empty()) devices = pick(request.device_order, devices);

  std::vector<int32_t> last_types;
  for (const auto& [type, count] : {std::pair(kUnreducedType, count_along(sharding.unreduced)),
                                    std::pair(kReplicatedType, partitions / count_along(axes))}) {
    if (count == 1) continue;
    last_types.push_back(type);
    counts.push_back(count);
  }
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_int32(kShardingType, kTiledType);
  writer.add_packed_int64(kTileCounts, counts.begin(), counts.end());
  writer.add_packed_int64(kTileDevices, devices.begin(), devices.end());
  if (sharding.unreduced.empty()) {
    writer.add_bool(kReplicatesLast, !last_types.empty());
  } else {
    writer.add_packed_int32(kLastTileTypes, last_types.begin(), last_types.end());
  }
  return bytes;
}

}  // namespace pumice::plugin
