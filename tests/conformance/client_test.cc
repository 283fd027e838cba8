// Clients, their devices, memories and topologies.
#include <algorithm>
#include <set>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

template <typename T>
std::vector<T> listed(const T* items, size_t count) {
  return {items, items + count};
}

template <typename T>
bool lists(const T* items, size_t count, T item) {
  return std::count(items, items + count, item) == 1;
}

PJRT_DeviceDescription* description_of(PJRT_Device* device) {
  return CALL(Device_GetDescription, .device = device).device_description;
}

int id_of(PJRT_DeviceDescription* description) {
  return CALL(DeviceDescription_Id, .device_description = description).id;
}

void expect_names(const PJRT_NamedValue* values, size_t count) {
  for (const PJRT_NamedValue& value : std::span(values, count)) EXPECT_NE(std::string(value.name, value.name_size), "");
}

FOR_ANY_HOST(Clients);

TEST_P(Clients, NameTheirPlatformAndAreTheOnlyProcess) {
  const auto name = CALL(Client_PlatformName, .client = session.client);
  const auto version = CALL(Client_PlatformVersion, .client = session.client);
  EXPECT_NE(std::string(name.platform_name, name.platform_name_size), "");
  EXPECT_NE(std::string(version.platform_version, version.platform_version_size), "");
  EXPECT_EQ(CALL(Client_ProcessIndex, .client = session.client, .process_index = -1).process_index, 0);
  const auto all = CALL(Client_Devices, .client = session.client);
  EXPECT_EQ(listed(all.devices, all.num_devices), session.devices);
  is_offered(TRY(Client_UpdateGlobalProcessInfo, .client = session.client).status);
}

TEST_P(Clients, FindEachDeviceByItsIds) {
  for (PJRT_Device* device : session.devices) {
    EXPECT_TRUE(CALL(Device_IsAddressable, .device = device).is_addressable);
    EXPECT_EQ(CALL(Client_LookupDevice, .client = session.client, .id = id_of(description_of(device))).device, device);
    const int local = CALL(Device_LocalHardwareId, .device = device).local_hardware_id;
    EXPECT_EQ(
        CALL(Client_LookupAddressableDevice, .client = session.client, .local_hardware_id = local).addressable_device,
        device);
  }
  for (int id : {-1, 1 << 30}) {
    EXPECT_FALSE(TRY(Client_LookupDevice, .client = session.client, .id = id).status.ok());
    EXPECT_FALSE(TRY(Client_LookupAddressableDevice, .client = session.client, .local_hardware_id = id).status.ok());
  }
}

TEST_P(Clients, AssignEachReplicaItsOwnDevice) {
  const int count = static_cast<int>(session.devices.size());
  std::vector<int> ids(count, -1);
  const auto assign = [&](size_t room) {
    return TRY(Client_DefaultDeviceAssignment, .client = session.client, .num_replicas = count, .num_partitions = 1,
               .default_assignment_size = room, .default_assignment = ids.data())
        .status;
  };
  EXPECT_FALSE(assign(count - 1).ok());
  EXPECT_EQ(ids.back(), -1);
  ASSERT_EQ(assign(count), Status());
  std::set<int> expected;
  for (PJRT_Device* device : session.devices) expected.insert(id_of(description_of(device)));
  EXPECT_EQ(std::set(ids.begin(), ids.end()), expected);
}

TEST_P(Clients, HaveATopologyThatAgreesWithThem) {
  const auto found = TRY(Client_TopologyDescription, .client = session.client);
  SKIP_UNLESS_OFFERED(found.status);
  const auto name = CALL(TopologyDescription_PlatformName, .topology = found.topology);
  const auto own = CALL(Client_PlatformName, .client = session.client);
  EXPECT_EQ(std::string(name.platform_name, name.platform_name_size),
            std::string(own.platform_name, own.platform_name_size));
  EXPECT_GT(CALL(TopologyDescription_PlatformVersion, .topology = found.topology).platform_version_size, 0);
  const auto described = CALL(TopologyDescription_GetDeviceDescriptions, .topology = found.topology);
  ASSERT_EQ(described.num_descriptions, session.devices.size());
  for (size_t k = 0; k < session.devices.size(); ++k) {
    EXPECT_EQ(id_of(described.descriptions[k]), id_of(description_of(session.devices[k])));
  }
  const auto attributes = CALL(TopologyDescription_Attributes, .topology = found.topology, .num_attributes = 1 << 30);
  expect_names(attributes.attributes, attributes.num_attributes);
}

FOR_ANY_HOST(Devices);

TEST_P(Devices, DescribeThemselves) {
  std::set<std::string> names;
  for (PJRT_Device* device : session.devices) {
    PJRT_DeviceDescription* description = description_of(device);
    EXPECT_EQ(
        CALL(DeviceDescription_ProcessIndex, .device_description = description, .process_index = -1).process_index, 0);
    EXPECT_GT(CALL(DeviceDescription_Kind, .device_description = description).device_kind_size, 0);
    EXPECT_GT(CALL(DeviceDescription_DebugString, .device_description = description).debug_string_size, 0);
    const auto name = CALL(DeviceDescription_ToString, .device_description = description);
    EXPECT_TRUE(names.emplace(name.to_string, name.to_string_size).second);
    const auto fixed = CALL(DeviceDescription_Attributes, .device_description = description, .num_attributes = 1 << 30);
    expect_names(fixed.attributes, fixed.num_attributes);

    const auto current = TRY(Device_GetAttributes, .device = device, .num_attributes = 1 << 30);
    if (!is_offered(current.status)) continue;
    expect_names(current.attributes, current.num_attributes);
    ASSERT_NE(current.attributes_deleter, nullptr);
    current.attributes_deleter(current.device_attributes);
  }
}

TEST_P(Devices, CountTheMemoryThatBuffersHold) {
  const auto stats = TRY(Device_MemoryStats, .device = session.device);
  SKIP_UNLESS_OFFERED(stats.status);
  const Buffer buffer = session.upload(Floats(1 << 20));
  ASSERT_EQ(await(ready_event(buffer)), Status());
  const auto held = CALL(Device_MemoryStats, .device = session.device);
  EXPECT_GE(held.bytes_in_use, 4 << 20);
  EXPECT_TRUE(!held.peak_bytes_in_use_is_set || held.peak_bytes_in_use >= held.bytes_in_use);
}

TEST_P(Devices, ForgetTheirPeakWhenAsked) {
  const Session own;
  download(own.upload(Floats(1 << 20)));
  const auto cleared = TRY(Device_ClearMemoryStats, .device = own.device);
  SKIP_UNLESS_OFFERED(cleared.status);
  EXPECT_LT(CALL(Device_MemoryStats, .device = own.device).peak_bytes_in_use, 4 << 20);
}

FOR_ANY_HOST(Memories);

TEST_P(Memories, AndDevicesListEachOther) {
  const auto all = CALL(Client_AddressableMemories, .client = session.client);
  for (PJRT_Device* device : session.devices) {
    const auto own = CALL(Device_AddressableMemories, .device = device);
    EXPECT_TRUE(lists(own.memories, own.num_memories, CALL(Device_DefaultMemory, .device = device).memory));
    for (PJRT_Memory* memory : listed(own.memories, own.num_memories)) {
      EXPECT_TRUE(lists(all.addressable_memories, all.num_addressable_memories, memory));
      const auto users = CALL(Memory_AddressableByDevices, .memory = memory);
      EXPECT_TRUE(lists(users.devices, users.num_devices, device));
    }
  }
}

TEST_P(Memories, HaveTheirOwnIdsAndOneIdForEachKind) {
  const auto all = CALL(Client_AddressableMemories, .client = session.client);
  std::set<int> ids, kind_ids;
  std::set<std::string> kinds;
  std::set<std::pair<std::string, int>> pairs;
  for (PJRT_Memory* memory : listed(all.addressable_memories, all.num_addressable_memories)) {
    EXPECT_TRUE(ids.insert(CALL(Memory_Id, .memory = memory).id).second);
    EXPECT_GT(CALL(Memory_DebugString, .memory = memory).debug_string_size, 0);
    EXPECT_GT(CALL(Memory_ToString, .memory = memory).to_string_size, 0);
    const auto kind = CALL(Memory_Kind, .memory = memory);
    pairs.emplace(*kinds.emplace(kind.kind, kind.kind_size).first,
                  *kind_ids.insert(CALL(Memory_Kind_Id, .memory = memory).kind_id).first);
  }
  EXPECT_EQ(pairs.size(), kinds.size());
  EXPECT_EQ(pairs.size(), kind_ids.size());
}

TEST_P(Memories, KeepTheHostsDataUntilTheirClientEnds) {
  if (api().pjrt_api_version.minor_version < 105) GTEST_SKIP() << "memories have a table from version 105";
  int key = 0, times_destroyed = 0;
  const auto count = [](void* times) { ++*static_cast<int*>(times); };
  {
    const Session own;
    EXPECT_EQ(own.memory->vtable->get_user_data(own.memory, &key), nullptr);
    own.memory->vtable->set_user_data(own.memory, &key, &times_destroyed, count);
    EXPECT_EQ(own.memory->vtable->get_user_data(own.memory, &key), &times_destroyed);
    own.memory->vtable->set_user_data(own.memory, &key, &times_destroyed, count);
    EXPECT_EQ(times_destroyed, 1);
  }
  EXPECT_EQ(times_destroyed, 2);
}

}  // namespace
}  // namespace conformance
