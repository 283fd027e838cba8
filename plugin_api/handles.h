// What the handles of clients, devices, events and buffers stand for. A client owns its devices and their memories.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "plugin_api/registry.h"
#include "runtime/device.h"
#include "runtime/hosts/cluster.h"
#include "runtime/profile/calibration.h"

namespace pumice::plugin {

template <>
struct Behind<PJRT_Device>;

template <>
struct Behind<PJRT_Memory> {
  static constexpr std::string_view kKind = "a memory";
  Behind(Behind<PJRT_Device>& device, MemorySpace space);

  Behind<PJRT_Device>& device;
  const MemorySpace space;
  const std::string name;  // "vulkan:0", "vulkan:0 pinned_host"
  std::mutex mutex;
  std::map<const void*, std::shared_ptr<void>> host_data;  // What the host attaches, by its own keys.
  const PartHandle<PJRT_Memory> handle;
};

template <>
struct Behind<PJRT_DeviceDescription> {
  static constexpr std::string_view kKind = "a device description";

  const PJRT_Client* const client;
  const int id;
  const int process;
  const std::string kind;  // The product's name.
  const std::string name;  // "vulkan:0"
  const PartHandle<PJRT_DeviceDescription> handle{this, client};
};

template <>
struct Behind<PJRT_Device> {
  static constexpr std::string_view kKind = "a device";

  // What only a device of this process has.
  struct Local {
    Local(Behind& owner, int number, std::shared_ptr<Executor> executor, DeviceLabel label);

    const int number;  // Among those of this process.
    Device runtime;
    ProfiledDevice profiled;
    std::array<Behind<PJRT_Memory>, 3> own_memories;
    const std::array<PJRT_Memory*, 3> memories{own_memories[0].handle, own_memories[1].handle, own_memories[2].handle};
    std::mutex loans_mutex;
    std::vector<std::weak_ptr<const Buffer>> loans;  // Of the buffers with external references.
  };

  Behind(const PJRT_Client* client, int id, int process, std::string kind, std::string name)
      : description{client, id, process, std::move(kind), std::move(name)}, handle(this, client) {}

  // These throw for a device of another process.
  Local& local() const;
  Device& runtime() const { return local().runtime; }
  ProfiledDevice& profiled() const { return local().profiled; }
  Behind<PJRT_Memory>& memory(MemorySpace space) const { return local().own_memories[static_cast<size_t>(space)]; }

  Behind<PJRT_DeviceDescription> description;
  const PartHandle<PJRT_Device> handle;
  std::unique_ptr<Local> if_local;
};

template <>
struct Behind<PJRT_TopologyDescription> {
  static constexpr std::string_view kKind = "a topology";

  std::string platform_name;
  std::string platform_version;
  std::vector<PJRT_DeviceDescription*> descriptions;
  std::optional<PartHandle<PJRT_TopologyDescription>> handle;
};

template <>
struct Behind<PJRT_Client> {
  static constexpr std::string_view kKind = "a client";
  ~Behind();

  Behind<PJRT_Device>& device_with_id(int64_t id) const;  // Throws kNotFound.

  PJRT_Client* handle = nullptr;
  Behind<PJRT_TopologyDescription> topology;
  int process = 0;
  std::unique_ptr<Cluster> cluster;  // Null where there is one process. It outlives the devices' calls.
  std::vector<std::unique_ptr<Behind<PJRT_Device>>> owned_devices;  // A device's id is its position.
  std::vector<PJRT_Device*> devices;
  std::vector<PJRT_Device*> local_devices;
  std::vector<PJRT_Memory*> memories;
};

template <>
struct Behind<PJRT_Event> {
  static constexpr std::string_view kKind = "an event";
  Behind(Event event, bool is_the_hosts) : event(std::move(event)), is_the_hosts(is_the_hosts) {}

  const Event event;
  const bool is_the_hosts;  // To set.
};

PJRT_Event* publish_event(Event event);

template <>
struct Behind<PJRT_Buffer> {
  static constexpr std::string_view kKind = "a buffer";
  Behind(Behind<PJRT_Memory>& memory, std::shared_ptr<Buffer> runtime) : memory(memory), runtime(std::move(runtime)) {}

  bool may_be_donated() const { return !is_view && external_references == 0; }

  Behind<PJRT_Memory>& memory;
  const std::shared_ptr<Buffer> runtime;

  // While the host has external references, `loan` keeps the memory though the buffer is deleted.
  std::mutex loan_mutex;
  std::atomic<int64_t> external_references = 0;
  std::shared_ptr<const Buffer> loan;
  bool is_view = false;  // Of another buffer's loan.
  std::function<void()> on_destroy;
};

PJRT_Buffer* publish_buffer(Behind<PJRT_Memory>& memory, std::unique_ptr<Buffer> buffer);

// For the calls of a client that take a memory or else a device.
Behind<PJRT_Memory>& chosen_memory(const PJRT_Client* client, const PJRT_Memory* memory, const PJRT_Device* device);

}  // namespace pumice::plugin
