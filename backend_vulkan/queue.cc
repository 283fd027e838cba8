#include "backend_vulkan/queue.h"

#include <thread>
#include <utility>

namespace pumice::vulkan {
namespace {

constexpr VkPipelineStageFlags kWorkStages =
    VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads =
    VK_ACCESS_INDIRECT_COMMAND_READ_BIT | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

void add_barrier(const LogicalDevice& device, VkCommandBuffer commands, VkPipelineStageFlags next,
                 VkAccessFlags access) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, access};
  device.vkCmdPipelineBarrier(commands, kWorkStages, next, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

// For the calls that do nothing when memory is short, and whose failure would cost the device all its arrays.
template <typename Call>
VkResult with_patience(const Call& call) {
  constexpr int kAttempts = 100;
  constexpr std::chrono::milliseconds kPause(20);
  VkResult result = call();
  for (int attempt = 1; attempt < kAttempts && is_exhausted(result); ++attempt) {
    std::this_thread::sleep_for(kPause);
    result = call();
  }
  return result;
}

}  // namespace

void add_full_barrier(const LogicalDevice& device, VkCommandBuffer commands) {
  add_barrier(device, commands, kWorkStages, kReads | kWrites);
}

Queue::Queue(const LogicalDevice& device) : device_(device), pool_(device), timeline_(device) {
  const uint32_t family = device.physical().queue_family();
  device.vkGetDeviceQueue(device.handle(), family, 0, &queue_);
  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
  PUMICE_VULKAN_CALL(device, vkCreateCommandPool, device.handle(), &pool, nullptr, pool_.out());
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  PUMICE_VULKAN_CALL(device, vkCreateSemaphore, device.handle(), &semaphore, nullptr, timeline_.out());

  host_barrier_ = allocate();
  start(host_barrier_, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  add_barrier(device, host_barrier_, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  PUMICE_VULKAN_CALL(device, vkEndCommandBuffer, host_barrier_);
}

Queue::~Queue() {
  with_patience([&] { return device_.vkDeviceWaitIdle(device_.handle()); });
}

VkCommandBuffer Queue::allocate() {
  std::unique_lock lock(discarded_mutex_);
  const std::vector<VkCommandBuffer> discarded = std::exchange(discarded_, {});
  lock.unlock();
  if (!discarded.empty())
    device_.vkFreeCommandBuffers(device_.handle(), pool_.get(), discarded.size(), discarded.data());

  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                         VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  PUMICE_VULKAN_CALL(device_, vkAllocateCommandBuffers, device_.handle(), &info, &commands);
  return commands;
}

void Queue::start(VkCommandBuffer commands, VkCommandBufferUsageFlags usage) const {
  const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, usage};
  PUMICE_VULKAN_CALL(device_, vkBeginCommandBuffer, commands, &info);
}

VkCommandBuffer Queue::begin(VkCommandBufferUsageFlags usage) {
  const VkCommandBuffer commands = allocate();
  start(commands, usage);
  add_full_barrier(device_, commands);
  return commands;
}

void Queue::discard(VkCommandBuffer commands) {
  const std::lock_guard lock(discarded_mutex_);
  discarded_.push_back(commands);
}

VkCommandBuffer Queue::reusable_buffer() {
  uint64_t ended = 0;
  PUMICE_VULKAN_CALL(device_, vkGetSemaphoreCounterValue, device_.handle(), timeline_.get(), &ended);
  if (spent_.empty() || spent_.front().ticket >= ended) return allocate();
  const VkCommandBuffer commands = spent_.front().commands;
  spent_.pop_front();
  return commands;
}

VkCommandBuffer Queue::one_off() {
  if (!open_) {
    const VkCommandBuffer commands = reusable_buffer();
    start(commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    open_ = commands;
  }
  add_full_barrier(device_, open_);
  return open_;
}

void Queue::close_one_offs() {
  if (!open_) return;
  const VkCommandBuffer commands = std::exchange(open_, VK_NULL_HANDLE);
  if (const VkResult result = device_.vkEndCommandBuffer(commands); result < VK_SUCCESS) one_offs_lost_ = result;
  batch_.push_back(commands);
  batch_one_offs_.push_back(commands);
}

void Queue::append(VkCommandBuffer recorded) {
  close_one_offs();
  batch_.push_back(recorded);
}

void Queue::submit(Ticket ticket) {
  append(host_barrier_);
  check(one_offs_lost_, "vkEndCommandBuffer");
  const std::vector<VkCommandBuffer> batch = std::exchange(batch_, {});
  for (VkCommandBuffer commands : std::exchange(batch_one_offs_, {})) spent_.push_back({ticket, commands});

  add_signal(timeline_.get(), ticket + 1);
  const TimelinePoints waits = std::exchange(waits_, {}), signals = std::exchange(signals_, {});
  const std::vector<VkPipelineStageFlags> stages(waits.size(), VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  const VkTimelineSemaphoreSubmitInfo timeline{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                               .waitSemaphoreValueCount = waits.size(),
                                               .pWaitSemaphoreValues = waits.values.data(),
                                               .signalSemaphoreValueCount = signals.size(),
                                               .pSignalSemaphoreValues = signals.values.data()};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &timeline,
                          .waitSemaphoreCount = waits.size(),
                          .pWaitSemaphores = waits.timelines.data(),
                          .pWaitDstStageMask = stages.data(),
                          .commandBufferCount = static_cast<uint32_t>(batch.size()),
                          .pCommandBuffers = batch.data(),
                          .signalSemaphoreCount = signals.size(),
                          .pSignalSemaphores = signals.timelines.data()};
  check(with_patience([&] { return device_.vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE); }), "vkQueueSubmit");
}

// Waking a thread takes longer than a small kernel does. But where the cores are busy, a thread that yields loses a
// whole time slice, and one that sleeps does not.
void Queue::poll(uint64_t value) const {
  constexpr std::chrono::microseconds kLongestPoll(300), kLostSlice(700);
  constexpr int kWaitsAfterLostSlice = 100;
  if (waits_without_polling_ > 0) {
    --waits_without_polling_;
    return;
  }
  const auto deadline = std::chrono::steady_clock::now() + kLongestPoll;
  for (uint64_t ended = 0; std::chrono::steady_clock::now() < deadline; std::this_thread::yield()) {
    if (device_.vkGetSemaphoreCounterValue(device_.handle(), timeline_.get(), &ended) != VK_SUCCESS || ended >= value)
      break;
  }
  if (std::chrono::steady_clock::now() > deadline + kLostSlice) waits_without_polling_ = kWaitsAfterLostSlice;
}

void Queue::wait(Ticket ticket) const {
  const uint64_t value = ticket + 1;
  poll(value);
  const VkSemaphore semaphore = timeline_.get();
  const VkSemaphoreWaitInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &value};
  check(with_patience([&] { return device_.vkWaitSemaphores(device_.handle(), &info, UINT64_MAX); }),
        "vkWaitSemaphores");
}

}  // namespace pumice::vulkan
