// The executors of this build. A new one is one more entry in backends().
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/device_info.h"
#include "runtime/discovery.h"

namespace pumice::plugin {

struct Backend {
  std::string_view name;  // As the option `executor` spells it.
  Target target;
  Discovery (*find_devices)();

  // For writing kernels to files, with no device.
  std::string (*compile_kernel)(const std::string& source, const DeviceInfo& device);
  std::string_view source_suffix;
  std::string_view binary_suffix;
};

std::span<const Backend> backends();  // The preferred first.
const Backend& backend_for(Target target);

struct OpenDevice {
  FoundDevice found;
  std::shared_ptr<Executor> executor;
};

struct OpenBackend {
  std::string_view name;
  std::vector<OpenDevice> devices;  // One or more.
};

// Opens the devices of the named back end or, for an empty name, of the first that has any. Devices that run on the CPU
// count only where there is no GPU. PUMICE_VIRTUAL_DEVICES opens the first that many times instead.
// Throws kUnavailable, with every cause, where nothing opens.
OpenBackend open_backend(std::string_view name);

}  // namespace pumice::plugin
