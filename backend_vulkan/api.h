// Vulkan's functions, found at run time, and the plumbing around every call.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vector>

namespace pumice::vulkan {

// clang-format off
#define PUMICE_INSTANCE_FUNCTIONS(X)                                                                                  \
  X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkEnumerateDeviceExtensionProperties)                          \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceFeatures2)                  \
  X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkCreateDevice)                \
  X(vkGetDeviceProcAddr) X(vkCreateDebugUtilsMessengerEXT) X(vkDestroyDebugUtilsMessengerEXT)                         \
  X(vkGetPhysicalDeviceExternalBufferProperties) X(vkGetPhysicalDeviceExternalSemaphoreProperties)

#define PUMICE_DEVICE_FUNCTIONS(X)                                                                                    \
  X(vkGetMemoryFdKHR) X(vkGetSemaphoreFdKHR) X(vkSignalSemaphore)                                                     \
  X(vkDestroyDevice) X(vkDeviceWaitIdle) X(vkGetDeviceQueue) X(vkQueueSubmit)                                         \
  X(vkCreateBuffer) X(vkDestroyBuffer) X(vkGetBufferMemoryRequirements) X(vkGetBufferDeviceAddress)                   \
  X(vkAllocateMemory) X(vkFreeMemory) X(vkBindBufferMemory) X(vkMapMemory)                                            \
  X(vkCreateShaderModule) X(vkDestroyShaderModule) X(vkCreatePipelineLayout) X(vkDestroyPipelineLayout)               \
  X(vkCreateComputePipelines) X(vkDestroyPipeline) X(vkCreateSemaphore) X(vkDestroySemaphore) X(vkWaitSemaphores)     \
  X(vkGetSemaphoreCounterValue) X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkAllocateCommandBuffers)            \
  X(vkFreeCommandBuffers) X(vkBeginCommandBuffer) X(vkEndCommandBuffer) X(vkCmdBindPipeline) X(vkCmdPushConstants)    \
  X(vkCmdDispatch) X(vkCmdDispatchIndirect) X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) X(vkCmdFillBuffer)             \
  X(vkCreateQueryPool) X(vkDestroyQueryPool) X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) X(vkGetQueryPoolResults)   \
  X(vkCmdUpdateBuffer)
// clang-format on

#define PUMICE_FUNCTION_MEMBER(name) PFN_##name name = nullptr;
struct InstanceFunctions {
  PUMICE_INSTANCE_FUNCTIONS(PUMICE_FUNCTION_MEMBER)
};
struct DeviceFunctions {
  PUMICE_DEVICE_FUNCTIONS(PUMICE_FUNCTION_MEMBER)
};
#undef PUMICE_FUNCTION_MEMBER

inline bool is_exhausted(VkResult result) {
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
         result == VK_ERROR_TOO_MANY_OBJECTS;
}

// Throws for an error, naming the call.
void check(VkResult result, const char* call);

#define PUMICE_VULKAN_CALL(functions, name, ...) ::pumice::vulkan::check((functions).name(__VA_ARGS__), #name)

// The two calls by which Vulkan fills an array. `query` takes the count's address and the array.
template <typename Item, typename Query>
std::vector<Item> enumerate(const Query& query, const Item& blank = {}) {
  uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count, blank);
  query(&count, items.data());
  items.resize(count);
  return items;
}

// Puts `link` on the chain that starts at `head`.
template <typename Head, typename Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

}  // namespace pumice::vulkan
