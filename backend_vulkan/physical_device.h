// What a device offers, and what Pumice makes of it.
#pragma once

#include <memory>
#include <optional>

#include "backend_vulkan/float_controls.h"
#include "backend_vulkan/instance.h"

// Debian 12's headers have neither extension.
#if defined(VK_KHR_cooperative_matrix) && defined(VK_KHR_shader_float_controls2)
#define PUMICE_RECENT_HEADERS 1
#else
#define PUMICE_RECENT_HEADERS 0
#endif

namespace pumice::vulkan {

// The chain of feature structures, for asking and for enabling. It points into itself, so it stays where it is.
struct Features {
  explicit Features(const std::vector<VkExtensionProperties>& extensions);
  Features(const Features&) = delete;

  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
#if PUMICE_RECENT_HEADERS
  VkPhysicalDeviceShaderFloatControls2FeaturesKHR floats{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
#endif
#ifdef VK_NV_cooperative_matrix2
  VkPhysicalDeviceCooperativeMatrix2FeaturesNV group_matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV};
  VkPhysicalDeviceMaintenance4FeaturesKHR maintenance{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES_KHR};
#endif
  std::vector<const char*> extension_names;  // Of the structures on the chain.
};

class PhysicalDevice {
 public:
  PhysicalDevice(std::shared_ptr<const Instance> instance, VkPhysicalDevice handle);

  const Instance& instance() const { return *instance_; }
  VkPhysicalDevice handle() const { return handle_; }
  bool has_extension(std::string_view name) const { return lists(extensions_, name); }
  const FoundDevice& description() const { return description_; }  // All but `open`.
  const FloatControls& float_controls() const { return float_controls_; }
  const VkPhysicalDeviceMemoryProperties& memory() const { return memory_; }
  VkPhysicalDeviceType type() const { return properties_.deviceType; }
  uint32_t queue_family() const { return *queue_family_; }
  int64_t max_groups() const { return properties_.limits.maxComputeWorkGroupCount[0]; }
  uint32_t timestamp_bits() const { return timestamp_bits_; }  // 0 where the queue has no timestamps.
  double nanoseconds_per_tick() const { return properties_.limits.timestampPeriod; }
  bool must_ask_for_subgroup_size() const { return must_ask_for_subgroup_size_; }

  VkDevice create_device() const;

 private:
  void describe_limits(const Features& features);
  void describe_floats(const VkPhysicalDeviceVulkan12Properties& v12, const Features& features);
  void describe_matrices(const Features& features);
  void describe_group_matrices(const Features& features);
  int count_compute_units() const;
  void choose_queue_family();

  std::shared_ptr<const Instance> instance_;
  VkPhysicalDevice handle_;
  std::vector<VkExtensionProperties> extensions_;
  VkPhysicalDeviceProperties properties_{};
  VkPhysicalDeviceMemoryProperties memory_{};
  std::optional<uint32_t> queue_family_;
  uint32_t timestamp_bits_ = 0;
  bool must_ask_for_subgroup_size_ = false;
  FloatControls float_controls_;
  FoundDevice description_;
};

}  // namespace pumice::vulkan
