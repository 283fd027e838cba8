#include "runtime/device.h"

#include "graph/rules/rules.h"
#include "runtime/bridge.h"
#include "runtime/bridges.h"
#include "runtime/device_context.h"
#include "runtime/kernel_cache.h"
#include "runtime/system.h"
#include "runtime/task_queue.h"

namespace pumice {
namespace {

// An array up to this size is copied during the call, so that the caller need not keep it.
constexpr int64_t kMaxCopiedUploadBytes = 1 << 20;

// Copying this many takes about as long as waking a thread.
constexpr int64_t kMaxBriefBytes = 256 << 10;

void make_output(DeviceContext& context, const Task& task, const HostArray& array, MemorySpace space) {
  Lease& memory = task.outputs[0]->memory;
  memory = context.allocate(array.shape.bytes(), is_host(space));
  context.transfers.write(memory.region(), array);
}

}  // namespace

DeviceOptions DeviceOptions::from_environment() {
  return {.check = environment_flag("PUMICE_CHECK"),
          .cache_directory = user_cache_directory("kernels"),
          .rates_directory = user_cache_directory("rates")};
}

Device::Device(std::shared_ptr<Executor> executor, DeviceOptions options)
    : executor_(std::move(executor)),
      kernels_(std::make_shared<KernelCache>(*executor_, DiskCache(options.cache_directory))),
      context_(std::make_unique<DeviceContext>(executor_, std::move(options))),
      tasks_(std::make_unique<TaskQueue>(*context_)) {}

Device::~Device() { forget_bridges(*executor_); }

void Device::cancel() { tasks_->cancel(); }

const DeviceInfo& Device::info() const { return executor_->info(); }

const ExecutorLimits& Device::limits() const { return executor_->limits(); }

const DeviceOptions& Device::options() const { return context_->options; }

MemoryStats Device::memory_stats() const { return context_->pool->stats(); }

void Device::clear_memory_peaks() { context_->pool->clear_peaks(); }

KernelBinaries Device::cached_binaries(std::span<const Kernel> kernels) const {
  return kernels_->stored_binaries(kernels);
}

Upload Device::upload(const HostArray& array, MemorySpace space) {
  if (!array.byte_strides.empty() && array.byte_strides.size() != array.shape.dims.size()) {
    fail(Code::kInvalidArgument, "{} strides were given for {}", array.byte_strides.size(), to_string(array.shape));
  }
  check_shape(array.shape);
  const int64_t bytes = array.shape.bytes();
  if (!array.data && bytes > 0) fail(Code::kInvalidArgument, "no data was given for {}", to_string(array.shape));
  tasks_->wait_for_room();

  Task task;
  Upload upload{std::make_unique<Buffer>(*this, array.shape, task.add_output()), {}};
  if (bytes <= kMaxCopiedUploadBytes) {
    const HostBytes copy = allocate_host_bytes(bytes);
    pack(array, 0, bytes, copy.get());
    upload.host_released.fire();
    task.is_brief = bytes <= kMaxBriefBytes;
    task.work = [copy, bytes, space](DeviceContext& context, const Task& self) {
      make_output(context, self, HostArray::of_bytes(copy.get(), bytes), space);
    };
  } else {
    task.done.on_ready([released = upload.host_released](const Outcome&) { released.fire(); });
    task.work = [array, space](DeviceContext& context, const Task& self) { make_output(context, self, array, space); };
  }
  tasks_->push(std::move(task));
  return upload;
}

Event Device::download(const Buffer& buffer, void* destination) {
  if (&buffer.device() != this) return buffer.device().download(buffer, destination);
  Task task{.inputs = {buffer.share_storage()}};
  task.work = [destination](DeviceContext& context, const Task& self) {
    context.transfers.read(self.inputs[0]->memory.region(), static_cast<uint8_t*>(destination));
  };
  task.is_brief = buffer.shape().bytes() <= kMaxBriefBytes;
  const Event done = task.done;
  tasks_->push(std::move(task));
  return done;
}

std::unique_ptr<Buffer> Device::copy(const Buffer& source, MemorySpace space) {
  tasks_->wait_for_room();
  if (&source.device() != this) {
    // A bridge's copies must be sent in the order in which they are received.
    const bool may_bridge = source.shape().bytes() > 0 && !is_host(space) && !source.device().tasks_->may_reorder();
    const auto bridge =
        may_bridge ? find_bridge(source.device().executor_, executor_, context_->options.bridge_bytes) : nullptr;
    const std::lock_guard lock(joint_tasks_mutex);
    return bridge ? copy_over(*bridge, source) : copy_through_host(source, space);
  }
  Task task{.inputs = {source.share_storage()}};
  auto result = std::make_unique<Buffer>(*this, source.shape(), task.add_output());
  task.work = [space](DeviceContext& context, const Task& self) {
    self.outputs[0]->memory = context.duplicate(self.inputs[0]->memory.region(), is_host(space));
  };
  tasks_->push(std::move(task));
  return result;
}

std::unique_ptr<Buffer> Device::copy_over(Bridge& bridge, const Buffer& source) {
  Task send{.inputs = {source.share_storage()}}, receive;
  auto result = std::make_unique<Buffer>(*this, source.shape(), receive.add_output());
  bridge.connect(send, receive, source.shape().bytes());
  source.device().tasks_->push(std::move(send));
  tasks_->push(std::move(receive));
  return result;
}

// The download is queued before the task that waits for it, so two devices never wait for each other. Where it may
// be held up by a callback, that task steps aside, as the callback may want this device.
std::unique_ptr<Buffer> Device::copy_through_host(const Buffer& source, MemorySpace space) {
  Task task{.has_effects = source.device().tasks_->may_reorder()};
  const int64_t bytes = source.shape().bytes();
  const HostBytes copy = allocate_host_bytes(bytes);
  const Event downloaded = source.device().download(source, copy.get());
  downloaded.on_ready([copy](const Outcome&) {});  // The task below may be cancelled sooner.

  auto result = std::make_unique<Buffer>(*this, source.shape(), task.add_output());
  task.work = [copy, bytes, space, downloaded](DeviceContext& context, const Task& self) {
    context.stream.flush();
    if (self.has_effects && !downloaded.is_ready()) TaskQueue::step_aside([&] { downloaded.wait(); });
    if (const Outcome& failure = downloaded.wait()) throw *failure;
    make_output(context, self, HostArray::of_bytes(copy.get(), bytes), space);
  };
  tasks_->push(std::move(task));
  return result;
}

}  // namespace pumice
