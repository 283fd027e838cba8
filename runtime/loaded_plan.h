// What the calls of one executable share: kernels, recordings, constants and the address table.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/kernel_cache.h"
#include "runtime/links.h"
#include "runtime/profile/request.h"
#include "runtime/program.h"
#include "runtime/task_queue.h"

namespace pumice {

class LoadedPlan {
 public:
  LoadedPlan(std::shared_ptr<Executor> executor, std::shared_ptr<const Plan> plan,
             const std::shared_ptr<KernelCache>& cache, const KernelBinaries& known, bool control_flow_on_device,
             int32_t device_number);

  // On any thread: whether a call would only queue one recording that it already has.
  bool has_brief_calls() const { return has_brief_calls_; }

  // On the device's thread. The task's inputs and outputs are the plan's parameters and results; the inputs that are
  // consumed lose their memory. This object must outlive the call's work on the device.
  void call(DeviceContext& context, const Task& task, const Links& links, const ProfileRequest* request);

 private:
  struct BoundProgram {
    Program program;
    Lease table_memory;
    std::vector<DeviceAddress> table;  // What table_memory holds, at the end of the stream.

    std::vector<DeviceAddress> addresses_in(std::span<const Region> allocations) const;
    void update_table(DeviceContext& context, const std::vector<DeviceAddress>& wanted);
  };

  void upload_constants(DeviceContext& context);
  std::shared_ptr<BoundProgram> arrange(bool is_profiled) const;

  const std::shared_ptr<Executor> executor_;  // Which must outlive the kernels and the recordings.
  const std::shared_ptr<const Plan> plan_;
  const std::vector<KernelCache::Handle> kernels_;
  const int32_t device_number_;
  const bool control_flow_on_device_;
  TileSearch search_;
  std::shared_ptr<BoundProgram> plain_;
  std::shared_ptr<BoundProgram> profiled_;  // The same kernels, with timestamps and with every choice left to the host.
  std::vector<Lease> constants_;            // By allocation.
  bool has_constants_ = false;
  std::atomic<bool> has_brief_calls_ = false;
};

}  // namespace pumice
