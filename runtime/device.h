// One device as its users see it: arrays move to it and from it, asynchronously and in the order of the calls.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "compiler/device_info.h"
#include "compiler/kernel.h"
#include "graph/memory_space.h"
#include "runtime/buffer.h"
#include "runtime/event.h"
#include "runtime/host_array.h"
#include "runtime/kernel_binaries.h"
#include "runtime/memory_stats.h"

namespace pumice {

class Bridge;
struct DeviceContext;
class Executor;
struct ExecutorLimits;
class KernelCache;
class TaskQueue;

struct DeviceOptions {
  bool check = false;                     // Runs the hazard checker, guards the end of each buffer and poisons memory.
  bool control_flow_on_device = true;     // False: the host reads every predicate.
  int64_t memory_limit_bytes = 0;         // 0: all that the device has.
  int64_t staging_bytes = 32 << 20;       // Host memory that transfers pass through.
  int64_t bridge_bytes = 64 << 20;        // Memory that copies from another executor on the card pass through.
  std::filesystem::path cache_directory;  // For compiled kernels. Empty: none are kept on disk.
  std::filesystem::path rates_directory;  // Likewise, for the peak rates that profiles need.

  // `check` is PUMICE_CHECK=1, and the caches are in the user's cache folder.
  static DeviceOptions from_environment();
};

struct Upload {
  std::unique_ptr<Buffer> buffer;
  Event host_released;  // The host array must stay as it is until then. Ready at once for a small one.
};

// Safe on any thread. Bad arguments throw; every other error, exhausted memory included, arrives through events.
// upload(), copy() and Executable::execute() wait only while the caller is far ahead of the device. The rest never do.
// Where the device is idle, a small transfer or a call of few launches is handed to the driver before it returns.
class Device {
 public:
  explicit Device(std::shared_ptr<Executor> executor, DeviceOptions options = DeviceOptions::from_environment());
  // Waits for what the driver has been given. Work that is still queued fails with kCancelled.
  ~Device();
  void cancel();  // The part of that which does not wait.

  const std::shared_ptr<Executor>& executor() const { return executor_; }
  const DeviceInfo& info() const;
  const ExecutorLimits& limits() const;
  const DeviceOptions& options() const;
  MemoryStats memory_stats() const;
  void clear_memory_peaks();
  KernelBinaries cached_binaries(std::span<const Kernel> kernels) const;

  Upload upload(const HostArray& array, MemorySpace space = MemorySpace::kDevice);
  // Writes buffer.shape().bytes() bytes, dense and row-major. `destination` must stay valid until the event.
  Event download(const Buffer& buffer, void* destination);
  // Makes a copy on this device of a buffer of any device.
  std::unique_ptr<Buffer> copy(const Buffer& source, MemorySpace space = MemorySpace::kDevice);

 private:
  friend class Executable;
  friend class PiecewiseUpload;

  std::unique_ptr<Buffer> copy_over(Bridge& bridge, const Buffer& source);
  std::unique_ptr<Buffer> copy_through_host(const Buffer& source, MemorySpace space);

  const std::shared_ptr<Executor> executor_;
  const std::shared_ptr<KernelCache> kernels_;
  const std::unique_ptr<DeviceContext> context_;
  const std::unique_ptr<TaskQueue> tasks_;
};

}  // namespace pumice
