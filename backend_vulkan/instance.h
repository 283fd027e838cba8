// The connection to the Vulkan loader.
#pragma once

#include "backend_vulkan/api.h"
#include "backend_vulkan/devices.h"

namespace pumice::vulkan {

class Instance : public InstanceFunctions {
 public:
  explicit Instance(Options options);  // Throws kUnavailable, saying what to install.
  Instance(const Instance&) = delete;
  ~Instance();

  const Options& options() const { return options_; }
  std::vector<VkPhysicalDevice> physical_devices() const;
  PFN_vkVoidFunction function(const char* name) const { return interposed(name, find_function_(handle_, name)); }
  PFN_vkVoidFunction interposed(const char* name, PFN_vkVoidFunction found) const {
    return options_.interpose && found ? options_.interpose(name, found) : found;
  }

 private:
  Options options_;
  PFN_vkGetInstanceProcAddr find_function_ = nullptr;
  VkInstance handle_ = VK_NULL_HANDLE;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
};

constexpr const char* kInstallDriverAdvice =
    "Install your GPU's Vulkan driver, or Mesa's (mesa-vulkan-drivers), whose lavapipe runs on the CPU. "
    "In an NVIDIA container, add `graphics` to NVIDIA_DRIVER_CAPABILITIES";

bool lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

}  // namespace pumice::vulkan
