#include "backend_vulkan/vulkan_executor.h"

#include "backend_vulkan/quirks.h"
#include "backend_vulkan/shader_compiler.h"
#include "graph/error.h"
#include "shaders/files.h"

namespace pumice::vulkan {
namespace {

// Milliseconds for one compute unit at its peak, and well under a watchdog's two seconds even where every step waits
// for memory. A CPU has no watchdog, but work in flight cannot be cancelled.
constexpr int64_t kWorkPerComputeUnit = int64_t{1} << 28;
constexpr int64_t kDiscreteGpuFactor = 4;

}  // namespace

VulkanExecutor::VulkanExecutor(std::shared_ptr<const PhysicalDevice> physical)
    : device_(std::move(physical)), layout_(device_), info_(device_.physical().description().info), queue_(device_) {
  const PhysicalDevice& device = device_.physical();
  const bool is_discrete = device.type() == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  limits_ = {.memory_bytes = device.description().memory_bytes,
             .max_groups = device.max_groups(),
             .submission_work = kWorkPerComputeUnit * info_.compute_units * (is_discrete ? kDiscreteGpuFactor : 1),
             .has_timestamps = device.timestamp_bits() > 0};
  gate_memory_ = std::make_shared<MemoryPool>(
      [this](int64_t bytes) { return allocate_block(device_, MemoryKind::kDevice, bytes); },
      MemoryPool::Options{limits_.memory_bytes, info_.max_allocation_bytes});
  // Only drivers that run on the CPU have been seen to end loops, and the probe would delay a GPU's start.
  if (device.description().is_cpu) info_.quirks.max_loop_steps = probe_loop_limit(*this);
  warm_up_shader_compiler();
}

// The first number rises whenever with_strict_floats() changes what it writes.
std::string VulkanExecutor::compiler_identity() const {
  const FloatControls& floats = device_.physical().float_controls();
  return fmt::format("1 {} {} {} {} {}", shader_compiler_version(), floats.preserve_specials, floats.preserve_denormals,
                     floats.round_to_even, floats.has_fast_math_default);
}

std::string VulkanExecutor::compile(const std::string& source) const {
  return compile_glsl(source, device_.physical().float_controls());
}

std::unique_ptr<LoadedKernel> VulkanExecutor::load(const Kernel& kernel, const std::string& binary) {
  return std::make_unique<Pipeline>(device_, layout_, binary, kernel.group_size);
}

const Pipeline& VulkanExecutor::gate() {
  if (gate_) return *gate_;
  const Kernel kernel{"gate", kGateGroupSize, std::string(shader_text("gate_vulkan.glsl"))};
  return gate_.emplace(device_, layout_, compile(kernel_source(kernel, info_)), kernel.group_size);
}

RecordingContext VulkanExecutor::recording_context() {
  return {device_, queue_, layout_, *gate_memory_, [this]() -> const Pipeline& { return gate(); }};
}

std::unique_ptr<Recording> VulkanExecutor::record(const Commands& commands, DeviceAddress table) {
  return std::make_unique<VulkanRecording>(recording_context(), commands, table);
}

std::unique_ptr<Recording> VulkanExecutor::record_timed(const Commands& commands, DeviceAddress table) {
  return std::make_unique<TimedRecording>(recording_context(), commands, table);
}

std::vector<double> VulkanExecutor::read_durations(const Recording& recording) {
  return static_cast<const TimedRecording&>(recording).durations();
}

void VulkanExecutor::copy(const Region& to, const Region& from) {
  const VkBufferCopy range{static_cast<VkDeviceSize>(from.offset), static_cast<VkDeviceSize>(to.offset),
                           static_cast<VkDeviceSize>(from.bytes)};
  device_.vkCmdCopyBuffer(queue_.one_off(), buffer_of(from), buffer_of(to), 1, &range);
}

void VulkanExecutor::fill(const Region& region, uint32_t word) {
  device_.vkCmdFillBuffer(queue_.one_off(), buffer_of(region), region.offset, region.bytes, word);
}

void VulkanExecutor::replay(const Recording& recording) {
  queue_.append(static_cast<const VulkanRecording&>(recording).commands());
}

}  // namespace pumice::vulkan
