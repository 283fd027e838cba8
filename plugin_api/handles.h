// What the host's pointers point to. A client owns its devices, and outlives all else that is made with it.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "plugin_api/include/pumice_pjrt.h"
#include "runtime/device.h"
#include "runtime/hosts/cluster.h"
#include "runtime/profile/calibration.h"

namespace pumice::plugin {

struct DeviceMemory : PJRT_Memory {
  DeviceMemory(PJRT_Device* owner, MemorySpace space);

  PJRT_Device* const device;
  const MemorySpace space;
  const std::string name;  // "vulkan:0", "vulkan:0 pinned_host"
  std::mutex mutex;
  std::map<const void*, std::shared_ptr<void>> host_data;  // What the host attaches, by its own keys.
};

DeviceMemory& memory_of(PJRT_Memory* handle);

// Throws kNotFound.
PJRT_Device& device_with_id(const PJRT_Client& client, int64_t id);

}  // namespace pumice::plugin

struct PJRT_DeviceDescription {
  int id = 0;
  int process = 0;
  std::string kind;  // The product's name.
  std::string name;  // "vulkan:0"
};

struct PJRT_Device {
  // What only a device of this process has.
  struct Local {
    Local(PJRT_Device* owner, int number, std::shared_ptr<pumice::Executor> executor, pumice::DeviceLabel label);

    const int number;  // Among those of this process.
    pumice::Device runtime;
    pumice::ProfiledDevice profiled;
    std::array<pumice::plugin::DeviceMemory, 3> own_memories;
    const std::array<PJRT_Memory*, 3> memories{&own_memories[0], &own_memories[1], &own_memories[2]};
  };

  // These throw for a device of another process.
  Local& local() const;
  pumice::Device& runtime() const { return local().runtime; }
  pumice::ProfiledDevice& profiled() const { return local().profiled; }
  pumice::plugin::DeviceMemory& memory(pumice::MemorySpace space) const {
    return local().own_memories[static_cast<size_t>(space)];
  }

  PJRT_DeviceDescription description;
  std::unique_ptr<Local> if_local;
};

struct PJRT_TopologyDescription {
  std::string platform_name;
  std::string platform_version;
  std::vector<PJRT_DeviceDescription*> descriptions;
};

struct PJRT_Client {
  PJRT_TopologyDescription topology;
  int process = 0;
  std::unique_ptr<pumice::Cluster> cluster;  // Null where there is one process. It outlives the devices' calls.
  std::vector<std::unique_ptr<PJRT_Device>> owned_devices;
  std::vector<PJRT_Device*> devices;  // A device's id is its position.
  std::vector<PJRT_Device*> local_devices;
  std::vector<PJRT_Memory*> memories;
};

struct PJRT_Event {
  pumice::Event event;
};

struct PJRT_Buffer {
  pumice::plugin::DeviceMemory* memory;
  std::unique_ptr<pumice::Buffer> runtime;
};

// Every layout is dense and row-major.
struct PJRT_Layouts_MemoryLayout {
  size_t rank;
};
