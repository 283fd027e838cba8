#include "tests/conformance/host.h"

#include <cstring>
#include <memory>
#include <optional>

namespace conformance {
namespace {

std::string adding(const std::string& attributes) {
  return "module @add { func.func @main(%a: tensor<2xf32>" + attributes + R"(, %b: tensor<2xf32>) -> tensor<2xf32> {
    %sum = stablehlo.add %a, %b : tensor<2xf32>
    return %sum : tensor<2xf32>
  } })";
}

std::optional<Session> open_session;

}  // namespace

const std::string kAdd = adding(""), kAddInPlace = adding(" {tf.aliasing_output = 0 : i32}");

Status destroy(PJRT_Client* client) { return TRY(Client_Destroy, .client = client).status; }
Status destroy(PJRT_Buffer* buffer) { return TRY(Buffer_Destroy, .buffer = buffer).status; }
Status destroy(PJRT_Event* event) { return TRY(Event_Destroy, .event = event).status; }
Status destroy(PJRT_Executable* executable) { return TRY(Executable_Destroy, .executable = executable).status; }
Status destroy(PJRT_LoadedExecutable* executable) {
  return TRY(LoadedExecutable_Destroy, .executable = executable).status;
}
Status destroy(PJRT_CopyToDeviceStream* stream) { return TRY(CopyToDeviceStream_Destroy, .stream = stream).status; }
Status destroy(TransferManager* manager) {
  return TRY(AsyncHostToDeviceTransferManager_Destroy, .transfer_manager = manager).status;
}

Session::Session() : client(CALL(Client_Create).client) {
  const auto listed = CALL(Client_AddressableDevices, .client = client);
  devices.assign(listed.addressable_devices, listed.addressable_devices + listed.num_addressable_devices);
  device = devices.at(0);
  memory = CALL(Device_DefaultMemory, .device = device).memory;
}

PJRT_Client_BufferFromHostBuffer_Args Session::upload_args(const void* data, const Dims& dims) const {
  return {.client = client,
          .data = data,
          .type = PJRT_Buffer_Type_F32,
          .dims = dims.data(),
          .num_dims = dims.size(),
          .device = device};
}

Buffer Session::upload(const Floats& values) const {
  return upload_with(upload_args(values.data(), {std::ssize(values)}));
}

Reply<PJRT_Client_Compile_Args> Session::try_compile(std::string_view code, std::string_view options,
                                                     std::string_view format) const {
  std::string text(code);
  const PJRT_Program program{sizeof program, nullptr, text.data(), text.size(), format.data(), format.size()};
  return TRY(Client_Compile, .client = client, .program = &program, .compile_options = options.data(),
             .compile_options_size = options.size());
}

Loaded Session::compile(std::string_view code, std::string_view options) const {
  return required("Client_Compile", try_compile(code, options)).executable;
}

Reply<PJRT_Client_CreateBuffersForAsyncHostToDevice_Args> Session::try_start_transfers(size_t count) const {
  const int64_t two = 2;
  std::vector specs(count, PJRT_ShapeSpec{sizeof(PJRT_ShapeSpec), nullptr, &two, 1, PJRT_Buffer_Type_F32});
  return TRY(Client_CreateBuffersForAsyncHostToDevice, .client = client, .shape_specs = specs.data(),
             .num_shape_specs = count, .memory = memory);
}

const Session& shared_session() { return open_session ? *open_session : open_session.emplace(); }

void close_shared_session() { open_session.reset(); }

Buffer upload_with(const PJRT_Client_BufferFromHostBuffer_Args& args) {
  const auto started = CALL(Client_BufferFromHostBuffer, args);
  EXPECT_EQ(await(Event(started.done_with_host_buffer)), Status());
  return started.buffer;
}

Event ready_event(PJRT_Buffer* buffer) { return CALL(Buffer_ReadyEvent, .buffer = buffer).event; }

Status await(PJRT_Event* event) { return TRY(Event_Await, .event = event).status; }

std::future<Status> when_ready(PJRT_Event* event) {
  using Promise = std::promise<Status>;
  auto* promise = new Promise;
  std::future<Status> future = promise->get_future();
  const auto keep = [](PJRT_Error* error, void* to) {
    std::unique_ptr<Promise>(static_cast<Promise*>(to))->set_value(take(error));
  };
  CALL(Event_OnReady, .event = event, .callback = keep, .user_arg = promise);
  return future;
}

std::string download_bytes(PJRT_Buffer* buffer) {
  const auto sized = CALL(Buffer_ToHostBuffer, .src = buffer);
  const Event unused = sized.event;
  std::string bytes(sized.dst_size, '?');
  const Event done = CALL(Buffer_ToHostBuffer, .src = buffer, .dst = bytes.data(), .dst_size = bytes.size()).event;
  CALL(Event_Await, .event = done);
  return bytes;
}

Floats download(PJRT_Buffer* buffer) {
  const std::string bytes = download_bytes(buffer);
  Floats values(bytes.size() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

bool is_deleted(PJRT_Buffer* buffer) { return CALL(Buffer_IsDeleted, .buffer = buffer).is_deleted; }

Executable executable_of(PJRT_LoadedExecutable* loaded) {
  return CALL(LoadedExecutable_GetExecutable, .loaded_executable = loaded).executable;
}

std::string serialize(PJRT_Executable* executable) {
  const auto stored = CALL(Executable_Serialize, .executable = executable);
  std::string bytes(stored.serialized_bytes, stored.serialized_bytes_size);
  stored.serialized_executable_deleter(stored.serialized_executable);
  return bytes;
}

Buffer retrieve(TransferManager* manager, int index) {
  return CALL(AsyncHostToDeviceTransferManager_RetrieveBuffer, .transfer_manager = manager, .buffer_index = index)
      .buffer_out;
}

Status transfer(TransferManager* manager, int index, const Floats& values, int64_t offset, bool is_last) {
  const auto started = TRY(AsyncHostToDeviceTransferManager_TransferData, .transfer_manager = manager,
                           .buffer_index = index, .data = values.data(), .offset = offset,
                           .transfer_size = std::ssize(values) * int64_t{sizeof(float)}, .is_last_transfer = is_last);
  return started.status.ok() ? await(Event(started.done_with_h2d_transfer)) : started.status;
}

Call try_execute(PJRT_LoadedExecutable* executable, const std::vector<PJRT_Buffer*>& arguments, CallOptions options) {
  PJRT_SendCallbackInfo* sends = options.sends.data();
  PJRT_RecvCallbackInfo* receives = options.receives.data();
  FullExecuteOptions full;
  full.known.send_callbacks = &sends;
  full.known.recv_callbacks = &receives;
  full.known.num_send_ops = options.sends.size();
  full.known.num_recv_ops = options.receives.size();
  full.known.non_donatable_input_indices = options.kept.data();
  full.known.num_non_donatable_input_indices = options.kept.size();

  std::vector<PJRT_Buffer*> results(options.results);
  PJRT_Buffer* const* inputs = arguments.data();
  PJRT_Buffer** outputs = results.data();
  PJRT_Event* done = nullptr;
  const auto reply = TRY(LoadedExecutable_Execute, .executable = executable, .options = &full.known,
                         .argument_lists = &inputs, .num_devices = 1, .num_args = arguments.size(),
                         .output_lists = &outputs, .device_complete_events = &done, .execute_device = options.device);
  return {reply.status, {results.begin(), results.end()}, done};
}

Buffer execute(PJRT_LoadedExecutable* executable, const std::vector<PJRT_Buffer*>& arguments, CallOptions options) {
  Call call = try_execute(executable, arguments, std::move(options));
  if (!call.status.ok()) throw std::runtime_error("LoadedExecutable_Execute failed: " + call.status.message);
  return std::move(call.results.at(0));
}

}  // namespace conformance
