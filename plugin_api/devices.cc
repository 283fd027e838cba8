// Devices, their descriptions and their memories. A device has one memory for each space.
#include <utility>

#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

void* get_host_data(PJRT_Memory* handle, const void* key) {
  const LookupScope scope;
  void* data = nullptr;
  outcome_of([&] {
    Behind<PJRT_Memory>& memory = behind(handle);
    const std::lock_guard lock(memory.mutex);
    if (const auto found = memory.host_data.find(key); found != memory.host_data.end()) data = found->second.get();
  });
  return data;
}

void set_host_data(PJRT_Memory* handle, const void* key, void* data, void (*destroy)(void*)) {
  const LookupScope scope;
  outcome_of([&] {
    std::shared_ptr<void> held(
        data, destroy ? destroy : +[](void*) {});
    Behind<PJRT_Memory>& memory = behind(handle);
    const std::lock_guard lock(memory.mutex);
    memory.host_data[key].swap(held);  // So the old value is destroyed outside the lock.
  });
}

constexpr PJRT_Memory_FunctionTable kMemoryFunctions = {sizeof(kMemoryFunctions), nullptr, sizeof(PJRT_Memory),
                                                        get_host_data, set_host_data};

void report_memory(PJRT_Device_MemoryStats_Args& args) {
  const MemoryStats stats = behind(args.device).runtime().memory_stats();
  args = {.struct_size = args.struct_size,
          .extension_start = args.extension_start,
          .device = args.device,
          .bytes_in_use = stats.bytes_in_use,
          .peak_bytes_in_use = stats.peak_bytes_in_use,
          .peak_bytes_in_use_is_set = true,
          .num_allocs = stats.allocations,
          .num_allocs_is_set = true,
          .largest_alloc_size = stats.largest_allocation_bytes,
          .largest_alloc_size_is_set = true,
          .bytes_limit = stats.bytes_limit,
          .bytes_limit_is_set = true,
          .largest_free_block_bytes = stats.largest_free_bytes,
          .largest_free_block_bytes_is_set = true,
          .pool_bytes = stats.pool_bytes,
          .pool_bytes_is_set = true,
          .peak_pool_bytes = stats.peak_pool_bytes,
          .peak_pool_bytes_is_set = true};
}

void serve_descriptions(PJRT_Api& api) {
  serve(api.PJRT_DeviceDescription_Id, [](auto& args) { args.id = behind(args.device_description).id; });
  serve(api.PJRT_DeviceDescription_ProcessIndex,
        [](auto& args) { args.process_index = behind(args.device_description).process; });
  serve(api.PJRT_DeviceDescription_Attributes, [](auto& args) {
    behind(args.device_description);
    lend_nothing(args.attributes, args.num_attributes);
  });
  serve(api.PJRT_DeviceDescription_Kind,
        [](auto& args) { lend(behind(args.device_description).kind, args.device_kind, args.device_kind_size); });
  serve(api.PJRT_DeviceDescription_DebugString,
        [](auto& args) { lend(behind(args.device_description).name, args.debug_string, args.debug_string_size); });
  serve(api.PJRT_DeviceDescription_ToString,
        [](auto& args) { lend(behind(args.device_description).name, args.to_string, args.to_string_size); });
}

int kind_id(const Behind<PJRT_Memory>& memory) { return static_cast<int>(memory.space); }

int memory_id(const Behind<PJRT_Memory>& memory) {
  return memory.device.description.id * static_cast<int>(kMemorySpaceNames.size()) + kind_id(memory);
}

void serve_memories(PJRT_Api& api) {
  serve(api.PJRT_Memory_Id, [](auto& args) { args.id = memory_id(behind(args.memory)); });
  serve(api.PJRT_Memory_Kind,
        [](auto& args) { lend(space_name(behind(args.memory).space), args.kind, args.kind_size); });
  serve(api.PJRT_Memory_Kind_Id, [](auto& args) { args.kind_id = kind_id(behind(args.memory)); });
  serve(api.PJRT_Memory_DebugString,
        [](auto& args) { lend(behind(args.memory).name, args.debug_string, args.debug_string_size); });
  serve(api.PJRT_Memory_ToString,
        [](auto& args) { lend(behind(args.memory).name, args.to_string, args.to_string_size); });
  serve(api.PJRT_Memory_AddressableByDevices,
        [](auto& args) { lend_one(behind(args.memory).device.handle, args.devices, args.num_devices); });
}

}  // namespace

Behind<PJRT_Memory>::Behind(Behind<PJRT_Device>& device, MemorySpace space)
    : device(device),
      space(space),
      name(is_host(space) ? fmt::format("{} {}", device.description.name, space_name(space)) : device.description.name),
      handle(this, device.description.client, &kMemoryFunctions) {}

Behind<PJRT_Device>::Local::Local(Behind& owner, int number, std::shared_ptr<Executor> executor, DeviceLabel label)
    : number(number),
      runtime(std::move(executor)),
      profiled(runtime, std::move(label)),
      own_memories{
          {{owner, MemorySpace::kDevice}, {owner, MemorySpace::kPinnedHost}, {owner, MemorySpace::kUnpinnedHost}}} {}

Behind<PJRT_Device>::Local& Behind<PJRT_Device>::local() const {
  if (if_local) return *if_local;
  fail(Code::kInvalidArgument, "{} belongs to process {}, and only that process can use it", description.name,
       description.process);
}

Behind<PJRT_Memory>& chosen_memory(const PJRT_Client* client, const PJRT_Memory* memory, const PJRT_Device* device) {
  if (client) behind(client);  // A host may leave it out, as the memory has its own.
  return memory ? behind(memory) : behind(device).memory(MemorySpace::kDevice);
}

void serve_devices(PJRT_Api& api) {
  serve(api.PJRT_Device_GetDescription,
        [](auto& args) { args.device_description = behind(args.device).description.handle; });
  serve(api.PJRT_Device_GetAttributes, [](auto& args) {
    behind(args.device);
    lend_nothing(args.attributes, args.num_attributes);
    args.device_attributes = nullptr;
    args.attributes_deleter = delete_storage;
  });
  serve(api.PJRT_Device_IsAddressable,
        [](auto& args) { args.is_addressable = behind(args.device).if_local != nullptr; });
  serve(api.PJRT_Device_LocalHardwareId, [](auto& args) {
    args.local_hardware_id = behind(args.device).if_local ? behind(args.device).local().number : -1;
  });
  serve(api.PJRT_Device_AddressableMemories, [](auto& args) {
    if (!behind(args.device).if_local) return lend_nothing(args.memories, args.num_memories);
    lend(behind(args.device).local().memories, args.memories, args.num_memories);
  });
  serve(api.PJRT_Device_DefaultMemory,
        [](auto& args) { args.memory = behind(args.device).memory(MemorySpace::kDevice).handle; });
  serve<offsetof(PJRT_Device_MemoryStats_Args, peak_bytes_in_use)>(api.PJRT_Device_MemoryStats,
                                                                   [](auto& args) { report_memory(args); });
  serve(api.PJRT_Device_ClearMemoryStats, [](auto& args) { behind(args.device).runtime().clear_memory_peaks(); });
  serve_descriptions(api);
  serve_memories(api);
}

}  // namespace pumice::plugin
