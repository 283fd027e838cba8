#include "backend_vulkan/physical_device.h"

#include <algorithm>

#include "backend_vulkan/quirks.h"
#include "backend_vulkan/shader_compiler.h"
#include "graph/error.h"
#include "runtime/system.h"
#include "runtime/test_switch.h"

namespace pumice::vulkan {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

uint32_t widths(VkBool32 f16, VkBool32 f32, VkBool32 f64) { return (f16 ? 16 : 0) | (f32 ? 32 : 0) | (f64 ? 64 : 0); }

int64_t largest_device_heap(const VkPhysicalDeviceMemoryProperties& memory) {
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) largest = std::max(largest, heap.size);
  }
  return static_cast<int64_t>(largest);
}

#if PUMICE_RECENT_HEADERS
bool sums_f16_in_f32(const auto& offer) {
  return offer.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && offer.BType == offer.AType &&
         offer.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && offer.ResultType == offer.CType;
}
#endif

}  // namespace

Features::Features(const std::vector<VkExtensionProperties>& extensions) {
  chain(core, v11);
  chain(core, v12);
  const auto add = [&](const char* name, auto& structure) {
    if (!lists(extensions, name)) return;
    extension_names.push_back(name);
    chain(core, structure);
  };
  add(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroups);
#if PUMICE_RECENT_HEADERS
  add(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, matrices);
  add(VK_KHR_SHADER_FLOAT_CONTROLS_2_EXTENSION_NAME, floats);
#endif
#ifdef VK_NV_cooperative_matrix2
  add(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME, group_matrices);
  if (lists(extensions, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME))
    add(VK_KHR_MAINTENANCE_4_EXTENSION_NAME, maintenance);
#endif
}

PhysicalDevice::PhysicalDevice(std::shared_ptr<const Instance> instance, VkPhysicalDevice handle)
    : instance_(std::move(instance)), handle_(handle) {
  instance_->vkGetPhysicalDeviceProperties(handle_, &properties_);
  instance_->vkGetPhysicalDeviceMemoryProperties(handle_, &memory_);
  description_.info.name = properties_.deviceName;
  description_.is_cpu = type() == VK_PHYSICAL_DEVICE_TYPE_CPU;
  description_.memory_bytes = description_.is_cpu ? host_memory_bytes() : largest_device_heap(memory_);
  if (properties_.apiVersion < VK_API_VERSION_1_2) {
    description_.problem = fmt::format("its driver has Vulkan 1.{}, and Pumice needs 1.2. Update the driver",
                                       VK_API_VERSION_MINOR(properties_.apiVersion));
    return;
  }
  extensions_ = enumerate<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
    instance_->vkEnumerateDeviceExtensionProperties(handle_, nullptr, count, items);
  });
  Features features(extensions_);
  instance_->vkGetPhysicalDeviceFeatures2(handle_, &features.core);
  choose_queue_family();
  describe_limits(features);
  describe_matrices(features);
  describe_group_matrices(features);
  withhold_features_for_tests(description_.info);
  if (!features.v12.bufferDeviceAddress || !features.v12.timelineSemaphore || !queue_family_) {
    description_.problem =
        "its driver lacks buffer addresses, timeline semaphores or a compute queue. Update the driver";
  }
}

// A queue that does no graphics is not held up by the desktop.
void PhysicalDevice::choose_queue_family() {
  const auto families = enumerate<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
    instance_->vkGetPhysicalDeviceQueueFamilyProperties(handle_, count, items);
  });
  for (uint32_t number = 0; number < families.size(); ++number) {
    if (!(families[number].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
    const bool does_graphics = families[number].queueFlags & VK_QUEUE_GRAPHICS_BIT;
    if (queue_family_ && does_graphics) continue;
    queue_family_ = number;
    timestamp_bits_ = families[number].timestampValidBits;
    if (!does_graphics) return;
  }
}

void PhysicalDevice::describe_limits(const Features& features) {
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  // Before this extension, a buffer past 4 GiB could be refused for no reason that a program could learn.
  VkPhysicalDeviceMaintenance4PropertiesKHR buffers{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR, .maxBufferSize = uint64_t{1} << 32};
  if (has_extension(VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) chain(all, buffers);
  chain(all, v11);
  chain(all, v12);
  if (features.subgroups.subgroupSizeControl) chain(all, sizes);
  instance_->vkGetPhysicalDeviceProperties2(handle_, &all);

  description_.driver = fmt::format("{} {}", v12.driverName, v12.driverInfo);
  DeviceInfo& info = description_.info;
  const VkPhysicalDeviceLimits& limits = properties_.limits;
  info.family = description_.is_cpu ? KernelFamily::kCpu : KernelFamily::kGpu;
  info.compute_units = count_compute_units();
  info.max_group_size =
      static_cast<int>(std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]));
  info.shared_bytes = static_cast<int>(limits.maxComputeSharedMemorySize);
  info.max_allocation_bytes = static_cast<int64_t>(std::min<uint64_t>(
      {v11.maxMemoryAllocationSize, buffers.maxBufferSize, static_cast<uint64_t>(description_.memory_bytes)}));
  info.has_int64 = features.core.features.shaderInt64;
  info.has_f64 = features.core.features.shaderFloat64;
  info.has_storage8 = features.v12.storageBuffer8BitAccess;
  info.has_storage16 = features.v11.storageBuffer16BitAccess;

  const bool shuffles = (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) &&
                        (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT);
  const bool has_one_size = sizes.minSubgroupSize == sizes.maxSubgroupSize;
  const bool takes_requests = sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
  if (shuffles && features.subgroups.computeFullSubgroups && (has_one_size || takes_requests)) {
    // Kernels are tuned for 32 lanes, which AMD's newer cards offer beside 64.
    info.subgroup_size = static_cast<int>(std::clamp(32u, sizes.minSubgroupSize, sizes.maxSubgroupSize));
    must_ask_for_subgroup_size_ = !has_one_size;
  }
  describe_floats(v12, features);
  apply_known_quirks(v12.driverID, properties_.apiVersion, info);
}

// Unless widths are independent a mode must be the same for all, which a set that has all three is.
void PhysicalDevice::describe_floats(const VkPhysicalDeviceVulkan12Properties& v12,
                                     [[maybe_unused]] const Features& features) {
  const auto usable = [](uint32_t set, VkShaderFloatControlsIndependence independence) {
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL || set == widths(true, true, true)) return set;
    return independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY ? set & 32 : 0;
  };
  float_controls_.preserve_specials =
      widths(v12.shaderSignedZeroInfNanPreserveFloat16, v12.shaderSignedZeroInfNanPreserveFloat32,
             v12.shaderSignedZeroInfNanPreserveFloat64);
  float_controls_.preserve_denormals =
      usable(widths(v12.shaderDenormPreserveFloat16, v12.shaderDenormPreserveFloat32, v12.shaderDenormPreserveFloat64),
             v12.denormBehaviorIndependence);
  float_controls_.round_to_even = usable(
      widths(v12.shaderRoundingModeRTEFloat16, v12.shaderRoundingModeRTEFloat32, v12.shaderRoundingModeRTEFloat64),
      v12.roundingModeIndependence);
#if PUMICE_RECENT_HEADERS
  // Forbidding every rewrite is valid only at widths whose special values the device can preserve.
  const uint32_t usable_widths = widths(features.v12.shaderFloat16, true, features.core.features.shaderFloat64);
  float_controls_.has_fast_math_default =
      features.floats.shaderFloatControls2 && (usable_widths & ~float_controls_.preserve_specials) == 0;
#endif
}

void PhysicalDevice::describe_matrices([[maybe_unused]] const Features& features) {
  if (!lists(extensions_, "VK_KHR_cooperative_matrix")) return;
  if (!PUMICE_RECENT_HEADERS || !shader_compiler_has_matrices()) {
    description_.notes.push_back(fmt::format(
        "Cooperative matrices are off: this build has {}. Build with glslang 16 and Vulkan 1.4 headers to use them.",
        shader_compiler_version()));
    return;
  }
#if PUMICE_RECENT_HEADERS
  if (!features.matrices.cooperativeMatrix || !features.v12.vulkanMemoryModel || !features.v12.shaderFloat16 ||
      description_.info.subgroup_size == 1) {
    return;
  }
  const auto query = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      instance_->function("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  using Offer = VkCooperativeMatrixPropertiesKHR;
  for (const Offer& offer : enumerate<Offer>([&](uint32_t*count, Offer*items) { query(handle_, count, items); },
                                             {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR})) {
    if (offer.scope == VK_SCOPE_SUBGROUP_KHR && sums_f16_in_f32(offer)) {
      description_.info.matrix_shapes.push_back(
          {static_cast<int>(offer.MSize), static_cast<int>(offer.NSize), static_cast<int>(offer.KSize)});
    }
  }
#endif
}

void PhysicalDevice::describe_group_matrices([[maybe_unused]] const Features& features) {
#if PUMICE_RECENT_HEADERS && defined(VK_NV_cooperative_matrix2)
  DeviceInfo& info = description_.info;
  const auto& offered = features.group_matrices;
  // Such shaders are SPIR-V 1.6, whose group size needs maintenance4.
  if (info.matrix_shapes.empty() || properties_.apiVersion < VK_API_VERSION_1_3 || !features.maintenance.maintenance4 ||
      !offered.cooperativeMatrixWorkgroupScope || !offered.cooperativeMatrixFlexibleDimensions ||
      !offered.cooperativeMatrixTensorAddressing) {
    return;
  }
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceCooperativeMatrix2PropertiesNV limits{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_PROPERTIES_NV};
  chain(all, limits);
  instance_->vkGetPhysicalDeviceProperties2(handle_, &all);
  constexpr MatrixShape kShape = kGroupMatrixShape;
  if (limits.cooperativeMatrixFlexibleDimensionsMaxDimension < std::max({kShape.m, kShape.n, kShape.k}) ||
      limits.cooperativeMatrixWorkgroupScopeReservedSharedMemory + kShape.m * kShape.n * 4 > info.shared_bytes) {
    return;
  }
  const auto query = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV>(
      instance_->function("vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV"));
  using Offer = VkCooperativeMatrixFlexibleDimensionsPropertiesNV;
  for (const Offer& offer :
       enumerate<Offer>([&](uint32_t*count, Offer*items) { query(handle_, count, items); },
                        {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV})) {
    const bool divides =
        kShape.m % offer.MGranularity == 0 && kShape.n % offer.NGranularity == 0 && kShape.k % offer.KGranularity == 0;
    const uint32_t threads = offer.workgroupInvocations;
    if (offer.scope == VK_SCOPE_WORKGROUP_KHR && sums_f16_in_f32(offer) && divides &&
        (threads == 128 || threads == 256)) {
      info.group_matrix_threads = std::max(info.group_matrix_threads, static_cast<int>(threads));
    }
  }
#endif
}

int PhysicalDevice::count_compute_units() const {
  if (description_.is_cpu) return host_cores();
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  if (lists(extensions_, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(all, nvidia);
  if (lists(extensions_, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(all, amd);
  instance_->vkGetPhysicalDeviceProperties2(handle_, &all);
  if (const uint32_t reported = nvidia.shaderSMCount + amd.activeComputeUnitCount) return static_cast<int>(reported);
  return type() == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 32 : 8;
}

// Only what kernels use: some features, such as robust access, cost time.
VkDevice PhysicalDevice::create_device() const {
  Features offered(extensions_);
  instance_->vkGetPhysicalDeviceFeatures2(handle_, &offered.core);
  Features wanted(extensions_);
  wanted.core.features.shaderInt64 = description_.info.has_int64;
  wanted.core.features.shaderFloat64 = description_.info.has_f64;
  wanted.v11.storageBuffer16BitAccess = description_.info.has_storage16;
  wanted.v12.storageBuffer8BitAccess = description_.info.has_storage8;
#define PUMICE_ENABLE(feature) wanted.feature = offered.feature
  PUMICE_ENABLE(v12.shaderFloat16);
  PUMICE_ENABLE(v12.bufferDeviceAddress);
  PUMICE_ENABLE(v12.timelineSemaphore);
  PUMICE_ENABLE(v12.vulkanMemoryModel);
  PUMICE_ENABLE(v12.vulkanMemoryModelDeviceScope);
  PUMICE_ENABLE(subgroups.subgroupSizeControl);
  PUMICE_ENABLE(subgroups.computeFullSubgroups);
#if PUMICE_RECENT_HEADERS
  PUMICE_ENABLE(matrices.cooperativeMatrix);
  PUMICE_ENABLE(floats.shaderFloatControls2);
#endif
#ifdef VK_NV_cooperative_matrix2
  PUMICE_ENABLE(group_matrices.cooperativeMatrixWorkgroupScope);
  PUMICE_ENABLE(group_matrices.cooperativeMatrixFlexibleDimensions);
  PUMICE_ENABLE(group_matrices.cooperativeMatrixTensorAddressing);
  PUMICE_ENABLE(maintenance.maintenance4);
#endif
#undef PUMICE_ENABLE
  for (const char* name :
       {kPortabilitySubset, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME}) {
    if (has_extension(name)) wanted.extension_names.push_back(name);
  }

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family(),
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &wanted.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(wanted.extension_names.size()),
                                .ppEnabledExtensionNames = wanted.extension_names.data()};
  VkDevice device = VK_NULL_HANDLE;
  PUMICE_VULKAN_CALL(*instance_, vkCreateDevice, handle_, &info, nullptr, &device);
  return device;
}

}  // namespace pumice::vulkan
