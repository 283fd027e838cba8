#include "plugin_api/element_types.h"
#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/handover.h"
#include "plugin_api/layouts.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

Buffer& buffer_of(PJRT_Buffer* handle) { return *behind(handle).runtime; }

void upload(PJRT_Client_BufferFromHostBuffer_Args& args) {
  Behind<PJRT_Memory>& memory = chosen_memory(args.client, args.memory, args.device);
  Device& device = memory.device.runtime();
  const HostArray array{args.data, Shape{from_pjrt(args.type), to_dims(args.dims, args.num_dims)},
                        to_dims(args.byte_strides, args.num_byte_strides)};
  require_row_major(args.device_layout, array.shape);
  std::unique_ptr<Buffer> handed_over = take_offer(device, memory.space, array);
  Upload started = handed_over ? Upload{std::move(handed_over), Event::fired()} : device.upload(array, memory.space);
  if (args.host_buffer_semantics == PJRT_HostBufferSemantics_kImmutableOnlyDuringCall) started.host_released.wait();
  args.done_with_host_buffer = publish_event(started.host_released);
  args.buffer = publish_buffer(memory, std::move(started.buffer));
}

void download(PJRT_Buffer_ToHostBuffer_Args& args) {
  const Buffer& buffer = buffer_of(args.src);
  const size_t bytes = buffer.shape().bytes();
  require_row_major(args.host_layout, buffer.shape());
  if (!args.dst) {
    args.dst_size = bytes;
    // The destination of an empty array may be null, and then the host waits for the event all the same.
    args.event = bytes == 0 ? publish_event(buffer.ready()) : nullptr;
    return;
  }
  if (args.dst_size < bytes) {
    fail(Code::kInvalidArgument, "a {} needs {} bytes, but the destination has {}", to_string(buffer.shape()), bytes,
         args.dst_size);
  }
  args.event = publish_event(buffer.device().download(buffer, args.dst));
}

PJRT_Buffer* copy(const Buffer& source, Behind<PJRT_Memory>& memory) {
  return publish_buffer(memory, memory.device.runtime().copy(source, memory.space));
}

uintptr_t pointer_to(const Buffer& buffer) {
  const void* placeholder = offer(buffer);
  return placeholder ? reinterpret_cast<uintptr_t>(placeholder) : buffer.address();
}

// An error from the call itself would abort JAX, so a deleted buffer's goes into the event.
Event ready_event(const Buffer& buffer) {
  if (!buffer.is_deleted()) return buffer.ready();
  return Event::fired(Error(Code::kInvalidArgument, "the buffer has been deleted or donated"));
}

}  // namespace

PJRT_Buffer* publish_buffer(Behind<PJRT_Memory>& memory, std::unique_ptr<Buffer> buffer) {
  return publish(std::make_shared<Behind<PJRT_Buffer>>(memory, std::move(buffer)), memory.device.description.client);
}

void serve_buffers(PJRT_Api& api) {
  serve(api.PJRT_Client_BufferFromHostBuffer, [](auto& args) { upload(args); });
  serve(api.PJRT_Buffer_ToHostBuffer, [](auto& args) { download(args); });
  serve(api.PJRT_Buffer_CopyToDevice, [](auto& args) {
    const Buffer& source = buffer_of(args.buffer);
    args.dst_buffer = copy(source, behind(args.dst_device).memory(MemorySpace::kDevice));
  });
  serve(api.PJRT_Buffer_CopyToMemory, [](auto& args) {
    const Buffer& source = buffer_of(args.buffer);
    args.dst_buffer = copy(source, behind(args.dst_memory));
  });
  serve(api.PJRT_Buffer_Destroy, [](auto& args) {
    const auto ended = withdraw(args.buffer);
    if (ended && ended->on_destroy) ended->on_destroy();
  });
  serve(api.PJRT_Buffer_Delete, [](auto& args) { buffer_of(args.buffer).erase(); });
  serve(api.PJRT_Buffer_IsDeleted, [](auto& args) { args.is_deleted = buffer_of(args.buffer).is_deleted(); });
  serve(api.PJRT_Buffer_ReadyEvent,
        [](auto& args) { args.event = publish_event(ready_event(buffer_of(args.buffer))); });
  serve(api.PJRT_Buffer_ElementType, [](auto& args) { args.type = to_pjrt(buffer_of(args.buffer).shape().dtype); });
  serve(api.PJRT_Buffer_Dimensions,
        [](auto& args) { lend(buffer_of(args.buffer).shape().dims, args.dims, args.num_dims); });
  serve(api.PJRT_Buffer_UnpaddedDimensions,
        [](auto& args) { lend(buffer_of(args.buffer).shape().dims, args.unpadded_dims, args.num_dims); });
  serve(api.PJRT_Buffer_DynamicDimensionIndices, [](auto& args) {
    behind(args.buffer);
    lend_nothing(args.dynamic_dim_indices, args.num_dynamic_dims);
  });
  serve(api.PJRT_Buffer_GetMemoryLayout, [](auto& args) { args.layout = row_major(buffer_of(args.buffer).shape()); });
  serve(api.PJRT_Buffer_OnDeviceSizeInBytes,
        [](auto& args) { args.on_device_size_in_bytes = buffer_of(args.buffer).shape().bytes(); });
  serve(api.PJRT_Buffer_UnsafePointer, [](auto& args) { args.buffer_pointer = pointer_to(buffer_of(args.buffer)); });
  serve(api.PJRT_Buffer_IsOnCpu, [](auto& args) {
    behind(args.buffer);
    args.is_on_cpu = false;
  });
  serve(api.PJRT_Buffer_Device, [](auto& args) { args.device = behind(args.buffer).memory.device.handle; });
  serve(api.PJRT_Buffer_Memory, [](auto& args) { args.memory = behind(args.buffer).memory.handle; });
}

}  // namespace pumice::plugin
