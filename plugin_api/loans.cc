// External references to a buffer's memory, and views of that memory. Other libraries' memory cannot be viewed, as an
// address means nothing outside its own Vulkan device.
#include "graph/rules/rules.h"
#include "plugin_api/element_types.h"
#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/layouts.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

void add_reference(Behind<PJRT_Buffer>& buffer) {
  const std::lock_guard lock(buffer.loan_mutex);
  const Buffer& lent = *buffer.runtime;
  if (!buffer.loan) {
    buffer.loan = std::make_shared<Buffer>(lent.device(), lent.shape(), lent.share_storage());
    Behind<PJRT_Device>::Local& device = buffer.memory.device.local();
    const std::lock_guard loans_lock(device.loans_mutex);
    std::erase_if(device.loans, [](const auto& loan) { return loan.expired(); });
    device.loans.push_back(buffer.loan);
  }
  ++buffer.external_references;
}

void drop_reference(Behind<PJRT_Buffer>& buffer) {
  const std::lock_guard lock(buffer.loan_mutex);
  if (buffer.external_references == 0) fail(Code::kInvalidArgument, "the buffer has no external reference");
  if (--buffer.external_references == 0) buffer.loan.reset();
}

void* tell_address(Behind<PJRT_Buffer>& buffer) {
  std::unique_lock loan_lock(buffer.loan_mutex);
  const std::shared_ptr<const Buffer> loan = buffer.loan;
  loan_lock.unlock();
  const uint64_t address = (loan ? *loan : *buffer.runtime).address();
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The host can only know the address of a buffer that is ready.
std::shared_ptr<const Buffer> find_loan(Behind<PJRT_Device>::Local& device, uint64_t address) {
  const std::lock_guard lock(device.loans_mutex);
  for (const auto& entry : device.loans) {
    std::shared_ptr<const Buffer> loan = entry.lock();
    if (loan && loan->ready().is_ready() && !loan->ready().wait() && loan->address() == address) return loan;
  }
  return nullptr;
}

PJRT_Buffer* make_view(const PJRT_Client_CreateViewOfDeviceBuffer_Args& args) {
  Behind<PJRT_Memory>& memory = chosen_memory(args.client, args.memory, args.device);
  const Shape shape{from_pjrt(args.element_type), to_dims(args.dims, args.num_dims)};
  check_shape(shape);
  require_row_major(args.layout, shape);
  const auto loan = find_loan(memory.device.local(), reinterpret_cast<uint64_t>(args.device_buffer_ptr));
  if (!loan) {
    fail(Code::kUnimplemented,
         "Pumice can only view a buffer of the same device that has an external reference. Copy other memory");
  }
  if (shape.bytes() != loan->shape().bytes()) {
    fail(Code::kInvalidArgument, "a {} cannot be a view of {} bytes", to_string(shape), loan->shape().bytes());
  }
  const auto view = std::make_shared<Behind<PJRT_Buffer>>(
      memory, std::make_shared<Buffer>(loan->device(), shape, loan->share_storage()));
  view->is_view = true;
  if (args.on_delete_callback) {
    view->on_destroy = std::bind_front(args.on_delete_callback, args.device_buffer_ptr, args.on_delete_callback_arg);
  }
  return publish(view, memory.device.description.client);
}

}  // namespace

void serve_loans(PJRT_Api& api) {
  serve(api.PJRT_Buffer_IncreaseExternalReferenceCount, [](auto& args) { add_reference(behind(args.buffer)); });
  serve(api.PJRT_Buffer_DecreaseExternalReferenceCount, [](auto& args) { drop_reference(behind(args.buffer)); });
  serve(api.PJRT_Buffer_OpaqueDeviceMemoryDataPointer,
        [](auto& args) { args.device_memory_ptr = tell_address(behind(args.buffer)); });
  serve<offsetof(PJRT_Client_CreateViewOfDeviceBuffer_Args, memory)>(api.PJRT_Client_CreateViewOfDeviceBuffer,
                                                                     [](auto& args) { args.buffer = make_view(args); });
}

}  // namespace pumice::plugin
