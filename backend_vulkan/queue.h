// A device's one queue: command buffers, submissions and their tickets.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "backend_vulkan/logical_device.h"

namespace pumice::vulkan {

// Makes what follows start after all that came before, kernels and copies alike, and see its writes.
void add_full_barrier(const LogicalDevice& device, VkCommandBuffer commands);

// Used by the device's thread only, except where stated.
class Queue {
 public:
  explicit Queue(const LogicalDevice& device);
  ~Queue();

  // A command buffer that has begun with a full barrier.
  VkCommandBuffer begin(VkCommandBufferUsageFlags usage);
  // On any thread, once the device is done with it. A pool takes one thread at a time, so it is freed later.
  void discard(VkCommandBuffer commands);

  // Where a one-off command goes, after a barrier.
  VkCommandBuffer one_off();
  void append(VkCommandBuffer recorded);
  // The next submission starts once a timeline has reached a value, or ends by setting it.
  void add_wait(VkSemaphore timeline, uint64_t value) { waits_.add(timeline, value); }
  void add_signal(VkSemaphore timeline, uint64_t value) { signals_.add(timeline, value); }
  void submit(Ticket ticket);
  void wait(Ticket ticket) const;  // On any thread.

 private:
  struct Spent {
    Ticket ticket;
    VkCommandBuffer commands;
  };

  struct TimelinePoints {
    std::vector<VkSemaphore> timelines;
    std::vector<uint64_t> values;

    void add(VkSemaphore timeline, uint64_t value) {
      timelines.push_back(timeline);
      values.push_back(value);
    }
    uint32_t size() const { return values.size(); }
  };

  VkCommandBuffer allocate();
  void start(VkCommandBuffer commands, VkCommandBufferUsageFlags usage) const;
  VkCommandBuffer reusable_buffer();
  void close_one_offs();
  void poll(uint64_t value) const;

  const LogicalDevice& device_;
  mutable std::atomic<int> waits_without_polling_ = 0;
  VkQueue queue_ = VK_NULL_HANDLE;
  Owned<VkCommandPool, &DeviceFunctions::vkDestroyCommandPool> pool_;
  Owned<VkSemaphore, &DeviceFunctions::vkDestroySemaphore> timeline_;  // Its value is the last ended ticket + 1.
  VkCommandBuffer host_barrier_ = VK_NULL_HANDLE;                      // Ends every submission.
  VkCommandBuffer open_ = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> batch_, batch_one_offs_;
  VkResult one_offs_lost_ = VK_SUCCESS;  // They are of earlier tasks too, so the submission must fail.
  TimelinePoints waits_, signals_;
  std::deque<Spent> spent_;
  std::mutex discarded_mutex_;
  std::vector<VkCommandBuffer> discarded_;
};

}  // namespace pumice::vulkan
