#include "runtime/piecewise_upload.h"

#include <utility>

#include "graph/rules/rules.h"
#include "runtime/device_context.h"

namespace pumice {
namespace {

int64_t checked_bytes(const Shape& shape) {
  check_shape(shape);
  return shape.bytes();
}

}  // namespace

// On the device's thread only.
struct PiecewiseUpload::Filling {
  int64_t bytes = 0;
  bool is_on_host = false;
  Lease memory;
  Outcome failure;  // Of any piece.

  Region region(DeviceContext& context) {
    if (failure) throw *failure;
    if (memory) return memory.region();
    memory = context.allocate(bytes, is_on_host);
    const Region& whole = memory.region();
    context.stream.fill({whole.block, whole.offset, round_up(bytes, sizeof(uint32_t))}, 0);
    return whole;
  }
};

PiecewiseUpload::PiecewiseUpload(Device& device, const Shape& shape, MemorySpace space)
    : bytes_(checked_bytes(shape)),
      filling_(std::make_shared<Filling>(Filling{bytes_, is_host(space)})),
      door_(device.tasks_->promise_task()),
      last_task_(Task{.was_promised = true}),
      buffer_(std::make_unique<Buffer>(device, shape, last_task_->add_output())) {}

PiecewiseUpload::~PiecewiseUpload() {
  if (last_task_) outcome_of([&] { finish(Error(Code::kCancelled, "an upload was destroyed before its last piece")); });
}

std::unique_ptr<Buffer> PiecewiseUpload::take_buffer() {
  const std::lock_guard lock(mutex_);
  if (!buffer_) fail(Code::kFailedPrecondition, "an upload's buffer can be taken only once");
  return std::move(buffer_);
}

void PiecewiseUpload::require_unfinished() const {
  if (!last_task_) fail(Code::kFailedPrecondition, "the upload has already had its last piece");
}

Event PiecewiseUpload::write(int64_t offset, const void* data, int64_t bytes) {
  if (offset < 0 || bytes < 0 || offset > bytes_ - bytes) {
    fail(Code::kInvalidArgument, "{} bytes at offset {} do not fit a buffer of {} bytes", bytes, offset, bytes_);
  }
  if (!data && bytes > 0) fail(Code::kInvalidArgument, "no data was given for a piece of {} bytes", bytes);
  Task task;
  task.work = [filling = filling_, offset, data, bytes](DeviceContext& context, const Task&) {
    filling->failure = outcome_of([&] {
      context.transfers.write(filling->region(context).part(offset, bytes), HostArray::of_bytes(data, bytes));
    });
    if (filling->failure) throw *filling->failure;
  };
  const Event done = task.done;
  const std::lock_guard lock(mutex_);
  require_unfinished();
  door_->push(std::move(task));
  return done;
}

void PiecewiseUpload::finish(const Outcome& failure) {
  std::unique_lock lock(mutex_);
  require_unfinished();
  Task task = *std::exchange(last_task_, std::nullopt);
  lock.unlock();
  task.work = [filling = filling_, failure](DeviceContext& context, const Task& self) {
    if (failure) throw *failure;
    filling->region(context);
    self.outputs[0]->memory = std::move(filling->memory);
  };
  door_->push(std::move(task));
}

}  // namespace pumice
