#include "backend_vulkan/logical_device.h"

#include <cstring>

#include "graph/error.h"

namespace pumice::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kFastForHost = kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

}  // namespace

// Vulkan lists plainer and faster types first, and promises one that is local and one that is mappable.
uint32_t choose_memory_type(const PhysicalDevice& physical, uint32_t allowed, MemoryKind kind) {
  const bool shares_memory = physical.type() != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  const auto choices = kind == MemoryKind::kHost ? std::array{kFastForHost, kMappable}
                                                 : std::array{shares_memory ? kLocal | kFastForHost : kLocal, kLocal};
  for (VkMemoryPropertyFlags wanted : choices) {
    for (uint32_t type = 0; type < physical.memory().memoryTypeCount; ++type) {
      if ((allowed >> type & 1) && (physical.memory().memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  fail(Code::kUnavailable, "the Vulkan driver offers no memory for storage buffers");
}

LogicalDevice::LogicalDevice(std::shared_ptr<const PhysicalDevice> physical)
    : physical_(std::move(physical)), handle_(physical_->create_device()) {
  const Instance& instance = physical_->instance();
#define PUMICE_FIND(name) \
  name = reinterpret_cast<PFN_##name>(instance.interposed(#name, instance.vkGetDeviceProcAddr(handle_, #name)));
  PUMICE_DEVICE_FUNCTIONS(PUMICE_FIND)
#undef PUMICE_FIND
}

std::unique_ptr<VulkanBlock> allocate_block(const LogicalDevice& device, MemoryKind kind, int64_t bytes) {
  auto block = std::make_unique<VulkanBlock>(device);
  const VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = static_cast<VkDeviceSize>(bytes),
                                  .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                           VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                           VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
  const VkResult created = device.vkCreateBuffer(device.handle(), &buffer, nullptr, block->buffer.out());
  if (is_exhausted(created)) return nullptr;
  check(created, "vkCreateBuffer");
  VkMemoryRequirements needs{};
  device.vkGetBufferMemoryRequirements(device.handle(), block->buffer.get(), &needs);

  const PhysicalDevice& physical = device.physical();
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo memory{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                    choose_memory_type(physical, needs.memoryTypeBits, kind)};
  const VkResult allocated = device.vkAllocateMemory(device.handle(), &memory, nullptr, block->memory.out());
  if (is_exhausted(allocated)) return nullptr;
  check(allocated, "vkAllocateMemory");
  PUMICE_VULKAN_CALL(device, vkBindBufferMemory, device.handle(), block->buffer.get(), block->memory.get(), 0);

  const VkBufferDeviceAddressInfo address{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, block->buffer.get()};
  block->address = device.vkGetBufferDeviceAddress(device.handle(), &address);
  if (block->address == ~VkDeviceAddress{0}) return nullptr;  // Lavapipe hands on a failed mmap as a success.
  block->bytes = bytes;
  const bool is_fast_for_host =
      (physical.memory().memoryTypes[memory.memoryTypeIndex].propertyFlags & kFastForHost) == kFastForHost;
  if (kind == MemoryKind::kHost || (is_fast_for_host && !physical.instance().options().force_staging)) {
    PUMICE_VULKAN_CALL(device, vkMapMemory, device.handle(), block->memory.get(), 0, VK_WHOLE_SIZE, 0,
                       reinterpret_cast<void**>(&block->mapped));
  }
  return block;
}

PipelineLayout::PipelineLayout(const LogicalDevice& device) : Owned(device) {
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(PushConstants)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &constants};
  PUMICE_VULKAN_CALL(device, vkCreatePipelineLayout, device.handle(), &info, nullptr, out());
}

Pipeline::Pipeline(const LogicalDevice& device, const PipelineLayout& layout, const std::string& spirv, int group_size)
    : pipeline_(device) {
  std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
  std::memcpy(words.data(), spirv.data(), words.size() * sizeof(uint32_t));
  const VkShaderModuleCreateInfo code{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = spirv.size(), .pCode = words.data()};
  Owned<VkShaderModule, &DeviceFunctions::vkDestroyShaderModule> module(device);
  PUMICE_VULKAN_CALL(device, vkCreateShaderModule, device.handle(), &code, nullptr, module.out());

  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module.get(),
                                             .pName = "main"},
                                   .layout = layout.get()};
  const int subgroup_size = device.physical().description().info.subgroup_size;
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = static_cast<uint32_t>(subgroup_size)};
  if (subgroup_size > 1 && group_size % subgroup_size == 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    if (device.physical().must_ask_for_subgroup_size()) chain(info.stage, size);
  }
  PUMICE_VULKAN_CALL(device, vkCreateComputePipelines, device.handle(), VK_NULL_HANDLE, 1, &info, nullptr,
                     pipeline_.out());
}

}  // namespace pumice::vulkan
