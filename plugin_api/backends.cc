#include "plugin_api/backends.h"

#include <charconv>

#include "backend_cuda/devices.h"
#include "backend_cuda/nvrtc.h"
#include "backend_vulkan/devices.h"
#include "backend_vulkan/shader_compiler.h"
#include "graph/error.h"
#include "runtime/system.h"

namespace pumice::plugin {
namespace {

std::string compile_cubin(const std::string& source, const DeviceInfo& device) {
  return cuda::Nvrtc(device.cuda_architecture).compile(source);
}

constexpr Backend kBackends[] = {
    {.name = "cuda",
     .target = Target::kCuda,
     .find_devices = cuda::find_devices,
     .compile_kernel = compile_cubin,
     .source_suffix = ".cu",
     .binary_suffix = ".cubin"},
    {.name = "vulkan",
     .target = Target::kVulkan,
     .find_devices = [] { return vulkan::find_devices(); },
     .compile_kernel = [](const std::string& source, const DeviceInfo&) { return vulkan::compile_glsl(source); },
     .source_suffix = ".comp",
     .binary_suffix = ".spv"},
};

void append(std::string& list, std::string_view item) {
  if (!list.empty()) list += "; ";
  list += item;
}

// 0 where the real devices are wanted.
int virtual_device_count() {
  constexpr int kMost = 64;
  const std::string_view value = environment("PUMICE_VIRTUAL_DEVICES");
  int count = 0;
  if (!value.empty() &&
      (std::from_chars(value.begin(), value.end(), count).ptr != value.end() || count < 1 || count > kMost)) {
    fail(Code::kInvalidArgument, "PUMICE_VIRTUAL_DEVICES is \"{}\", but must be a number from 1 to {}", value, kMost);
  }
  return count;
}

// Each virtual device has an executor of its own, and with it its own memory, queue and kernels.
std::vector<OpenDevice> open_devices(const Backend& backend, std::string& problems) {
  const int virtual_devices = virtual_device_count();
  const Discovery discovery = backend.find_devices();
  if (!discovery.problem.empty()) append(problems, discovery.problem);
  std::vector<OpenDevice> opened;
  for (const FoundDevice& found : discovery.devices) {
    if (found.is_cpu && !opened.empty() && !opened.front().found.is_cpu) break;
    try {
      if (!found.problem.empty()) throw Error(Code::kUnavailable, found.problem);
      opened.push_back({found, found.open()});
    } catch (const Error& error) {
      append(problems, fmt::format("{}: {}", found.info.name, error.what()));
    }
    if (virtual_devices == 0 || opened.empty()) continue;
    while (opened.size() < virtual_devices) opened.push_back({found, found.open()});
    break;
  }
  return opened;
}

}  // namespace

std::span<const Backend> backends() { return kBackends; }

const Backend& backend_for(Target target) {
  for (const Backend& backend : kBackends) {
    if (backend.target == target) return backend;
  }
  fail(Code::kUnimplemented, "this build of Pumice has no kernel compiler for that target");
}

OpenBackend open_backend(std::string_view name) {
  std::string names, problems;
  bool is_known = false;
  for (const Backend& backend : kBackends) {
    append(names, backend.name);
    if (!name.empty() && name != backend.name) continue;
    is_known = true;
    if (auto devices = open_devices(backend, problems); !devices.empty()) return {backend.name, std::move(devices)};
  }
  if (!is_known) {
    fail(Code::kInvalidArgument, "the option `executor` or PUMICE_EXECUTOR is \"{}\", but this build of Pumice has: {}",
         name, names);
  }
  fail(Code::kUnavailable, "Pumice found no device that it can use: {}", problems);
}

}  // namespace pumice::plugin
