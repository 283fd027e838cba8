// PJRT's transfer manager: buffers that exist before their data, which then arrives in pieces.
#include <deque>

#include "plugin_api/element_types.h"
#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/layouts.h"
#include "plugin_api/tables.h"
#include "runtime/piecewise_upload.h"

namespace pumice::plugin {

using TransferManager = PJRT_AsyncHostToDeviceTransferManager;

template <>
struct Behind<TransferManager> {
  static constexpr std::string_view kKind = "a transfer manager";
  explicit Behind(Behind<PJRT_Memory>& memory) : memory(memory) {}

  PiecewiseUpload& at(int index) {
    if (index >= 0 && index < std::ssize(uploads)) return uploads[index];
    fail(Code::kInvalidArgument, "there is no buffer {}: the transfer manager has {} buffers", index, uploads.size());
  }

  Behind<PJRT_Memory>& memory;
  std::deque<PiecewiseUpload> uploads;
};

namespace {

TransferManager* start_uploads(const PJRT_Client_CreateBuffersForAsyncHostToDevice_Args& args) {
  Behind<PJRT_Memory>& memory = chosen_memory(args.client, args.memory, nullptr);
  const auto manager = std::make_shared<Behind<TransferManager>>(memory);
  const std::span layouts = list(args.device_layouts, args.num_device_layouts);
  for (const PJRT_ShapeSpec& spec : list(args.shape_specs, args.num_shape_specs)) {
    const Shape shape{from_pjrt(spec.element_type), to_dims(spec.dims, spec.num_dims)};
    if (manager->uploads.size() < layouts.size()) require_row_major(layouts[manager->uploads.size()], shape);
    manager->uploads.emplace_back(memory.device.runtime(), shape, memory.space);
  }
  return publish(manager, memory.device.description.client);
}

void add_piece(PJRT_AsyncHostToDeviceTransferManager_TransferData_Args& args) {
  PiecewiseUpload& upload = behind(args.transfer_manager).at(args.buffer_index);
  args.done_with_h2d_transfer = publish_event(upload.write(args.offset, args.data, args.transfer_size));
  if (args.is_last_transfer) upload.finish();
}

void fail_upload(const PJRT_AsyncHostToDeviceTransferManager_SetBufferError_Args& args) {
  PiecewiseUpload& upload = behind(args.transfer_manager).at(args.buffer_index);
  upload.finish(Error(failure_code(args.error_code), std::string(text(args.error_message, args.error_message_size))));
}

}  // namespace

void serve_piecewise_uploads(PJRT_Api& api) {
  serve(api.PJRT_Client_CreateBuffersForAsyncHostToDevice,
        [](auto& args) { args.transfer_manager = start_uploads(args); });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_Destroy, [](auto& args) { withdraw(args.transfer_manager); });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_TransferData, [](auto& args) { add_piece(args); });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_SetBufferError, [](auto& args) { fail_upload(args); });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer, [](auto& args) {
    Behind<TransferManager>& manager = behind(args.transfer_manager);
    args.buffer_out = publish_buffer(manager.memory, manager.at(args.buffer_index).take_buffer());
  });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_Device,
        [](auto& args) { args.device_out = behind(args.transfer_manager).memory.device.handle; });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_BufferCount,
        [](auto& args) { args.buffer_count = behind(args.transfer_manager).uploads.size(); });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_BufferSize,
        [](auto& args) { args.buffer_size = behind(args.transfer_manager).at(args.buffer_index).bytes(); });
  serve(api.PJRT_AsyncHostToDeviceTransferManager_AddMetadata, [](auto& args) { behind(args.transfer_manager); });
}

}  // namespace pumice::plugin
