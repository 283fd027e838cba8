#include <algorithm>

#include "plugin_api/element_types.h"
#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/handover.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

Buffer& buffer_of(PJRT_Buffer* handle) { return *deref(handle).runtime; }

Dims to_dims(const int64_t* data, size_t size) {
  const auto items = list(data, size);
  return {items.begin(), items.end()};
}

void require_row_major(const PJRT_Buffer_MemoryLayout* layout, const Shape& shape) {
  if (!layout) return;
  Dims minor_to_major = iota_dims(shape.rank());
  std::ranges::reverse(minor_to_major);
  if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || layout->tiled.num_tiles != 0 ||
      to_dims(layout->tiled.minor_to_major, layout->tiled.minor_to_major_size) != minor_to_major) {
    fail(Code::kUnimplemented, "a layout other than untiled row-major was asked for a {}", to_string(shape));
  }
}

void upload(PJRT_Client_BufferFromHostBuffer_Args& args) {
  DeviceMemory& memory = args.memory ? memory_of(args.memory) : deref(args.device).memory(MemorySpace::kDevice);
  Device& device = memory.device->runtime();
  const HostArray array{args.data, Shape{from_pjrt(args.type), to_dims(args.dims, args.num_dims)},
                        to_dims(args.byte_strides, args.num_byte_strides)};
  require_row_major(args.device_layout, array.shape);
  std::unique_ptr<Buffer> handed_over = take_offer(device, memory.space, array);
  Upload started = handed_over ? Upload{std::move(handed_over), Event::fired()} : device.upload(array, memory.space);
  if (args.host_buffer_semantics == PJRT_HostBufferSemantics_kImmutableOnlyDuringCall) started.host_released.wait();
  args.done_with_host_buffer = new PJRT_Event{started.host_released};
  args.buffer = new PJRT_Buffer{&memory, std::move(started.buffer)};
}

void download(PJRT_Buffer_ToHostBuffer_Args& args) {
  const Buffer& buffer = buffer_of(args.src);
  const size_t bytes = buffer.shape().bytes();
  require_row_major(args.host_layout, buffer.shape());
  if (!args.dst) {
    args.dst_size = bytes;
    // The destination of an empty array may be null, and then the host waits for the event all the same.
    args.event = bytes == 0 ? new PJRT_Event{buffer.ready()} : nullptr;
    return;
  }
  if (args.dst_size < bytes) {
    fail(Code::kInvalidArgument, "a {} needs {} bytes, but the destination has {}", to_string(buffer.shape()), bytes,
         args.dst_size);
  }
  args.event = new PJRT_Event{buffer.device().download(buffer, args.dst)};
}

PJRT_Buffer* copy(PJRT_Buffer* source, DeviceMemory& memory) {
  return new PJRT_Buffer{&memory, memory.device->runtime().copy(buffer_of(source), memory.space)};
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

void serve_buffers(PJRT_Api& api) {
  serve(api.PJRT_Client_BufferFromHostBuffer, [](auto& args) { upload(args); });
  serve(api.PJRT_Buffer_ToHostBuffer, [](auto& args) { download(args); });
  serve(api.PJRT_Buffer_CopyToDevice,
        [](auto& args) { args.dst_buffer = copy(args.buffer, deref(args.dst_device).memory(MemorySpace::kDevice)); });
  serve(api.PJRT_Buffer_CopyToMemory,
        [](auto& args) { args.dst_buffer = copy(args.buffer, memory_of(args.dst_memory)); });
  serve(api.PJRT_Buffer_Destroy, [](auto& args) { delete args.buffer; });
  serve(api.PJRT_Buffer_Delete, [](auto& args) { buffer_of(args.buffer).erase(); });
  serve(api.PJRT_Buffer_IsDeleted, [](auto& args) { args.is_deleted = buffer_of(args.buffer).is_deleted(); });
  serve(api.PJRT_Buffer_ReadyEvent,
        [](auto& args) { args.event = new PJRT_Event{ready_event(buffer_of(args.buffer))}; });
  serve(api.PJRT_Buffer_ElementType, [](auto& args) { args.type = to_pjrt(buffer_of(args.buffer).shape().dtype); });
  serve(api.PJRT_Buffer_Dimensions,
        [](auto& args) { lend(buffer_of(args.buffer).shape().dims, args.dims, args.num_dims); });
  serve(api.PJRT_Buffer_UnpaddedDimensions,
        [](auto& args) { lend(buffer_of(args.buffer).shape().dims, args.unpadded_dims, args.num_dims); });
  serve(api.PJRT_Buffer_DynamicDimensionIndices,
        [](auto& args) { lend_nothing(args.dynamic_dim_indices, args.num_dynamic_dims); });
  serve(api.PJRT_Buffer_OnDeviceSizeInBytes,
        [](auto& args) { args.on_device_size_in_bytes = buffer_of(args.buffer).shape().bytes(); });
  serve(api.PJRT_Buffer_UnsafePointer, [](auto& args) { args.buffer_pointer = pointer_to(buffer_of(args.buffer)); });
  api.PJRT_Buffer_IncreaseExternalReferenceCount = [](auto*) {
    return make_error(
        Code::kUnimplemented,
        "Pumice cannot share a buffer's memory with another library. With DLPack, ask for a copy on the CPU");
  };
  serve(api.PJRT_Buffer_IsOnCpu, [](auto& args) { args.is_on_cpu = false; });
  serve(api.PJRT_Buffer_Device, [](auto& args) { args.device = deref(args.buffer).memory->device; });
  serve(api.PJRT_Buffer_Memory, [](auto& args) { args.memory = deref(args.buffer).memory; });
}

}  // namespace pumice::plugin
