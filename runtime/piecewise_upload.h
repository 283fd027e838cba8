// An array that exists before its data, which then goes to the device piece by piece.
#pragma once

#include <mutex>
#include <optional>

#include "runtime/device.h"
#include "runtime/task_queue.h"

namespace pumice {

// Work that needs the array waits for finish(), and other work overtakes it. Safe on any thread. Only the destructor
// may run after the device's.
class PiecewiseUpload {
 public:
  PiecewiseUpload(Device& device, const Shape& shape, MemorySpace space);
  ~PiecewiseUpload();  // Fails an array that is unfinished.

  int64_t bytes() const { return bytes_; }
  std::unique_ptr<Buffer> take_buffer();  // Once.

  // `data` must stay as it is until the event. What no piece covers is zero.
  Event write(int64_t offset, const void* data, int64_t bytes);
  void finish(const Outcome& failure = {});

 private:
  struct Filling;

  void require_unfinished() const;

  const int64_t bytes_;
  const std::shared_ptr<Filling> filling_;
  const std::shared_ptr<TaskQueue::Door> door_;
  std::mutex mutex_;
  std::optional<Task> last_task_;  // Until it is queued.
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace pumice
