#include "plugin_api/host_transfers.h"

#include <algorithm>

#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/tables.h"
#include "runtime/task_queue.h"

namespace pumice::plugin {

// The host fills it from any thread, one chunk at a time, also after its callback has returned.
template <>
struct Behind<PJRT_CopyToDeviceStream> {
  static constexpr std::string_view kKind = "a stream";
  explicit Behind(int64_t bytes) : array(allocate_host_bytes(bytes)), total_bytes(bytes) {}

  const HostBytes array;
  const int64_t total_bytes;
  int64_t current_bytes = 0;
  const Event is_full = total_bytes == 0 ? Event::fired() : Event();
};

namespace {

void send(const PJRT_SendCallbackInfo& info, const HostBytes& array, int64_t bytes) {
  const auto release = [](void*, void* owner) { delete static_cast<HostBytes*>(owner); };
  PJRT_Chunk chunk{array.get(), static_cast<size_t>(bytes), release, new HostBytes(array)};
  const CallbackScope scope;
  PJRT_CallbackError make = callback_error;
  if (PJRT_Error* error = info.send_callback(&chunk, &make, bytes, /*done=*/true, info.user_arg))
    throw take_error(error);
}

HostBytes receive(const PJRT_RecvCallbackInfo& info, int64_t bytes) {
  const CallbackScope scope;
  const auto stream = std::make_shared<Behind<PJRT_CopyToDeviceStream>>(bytes);
  info.recv_callback(publish(stream), info.user_arg);
  if (const Outcome& failure = stream->is_full.wait())
    fail(failure->code(), "channel {}: {}", info.channel_id, failure->what());
  return stream->array;
}

// A chunk that does not fit fails the call. The host learns of it too, by the event.
Outcome add_chunk(Behind<PJRT_CopyToDeviceStream>& stream, const PJRT_Chunk& chunk) {
  const size_t room = stream.total_bytes - stream.current_bytes;
  Outcome outcome = outcome_of([&] {
    if (chunk.size > room) fail(Code::kInvalidArgument, "the host gave {} bytes where {} were left", chunk.size, room);
    std::ranges::copy(list(static_cast<uint8_t*>(chunk.data), chunk.size), stream.array.get() + stream.current_bytes);
    stream.current_bytes += static_cast<int64_t>(chunk.size);
  });
  if (chunk.deleter) chunk.deleter(chunk.data, chunk.deleter_arg);
  if (outcome || stream.current_bytes == stream.total_bytes) stream.is_full.fire(outcome);
  return outcome;
}

void destroy(const std::shared_ptr<Behind<PJRT_CopyToDeviceStream>>& stream) {
  if (!stream || stream->is_full.is_ready()) return;
  stream->is_full.fire(Error(Code::kInvalidArgument, fmt::format("the host gave only {} of {} bytes",
                                                                 stream->current_bytes, stream->total_bytes)));
}

template <typename Info>
std::span<Info> of_device(size_t device, Info** lists, size_t count) {
  return list(count ? (&deref(lists))[device] : nullptr, count);
}

}  // namespace

std::shared_ptr<const HostChannels> host_channels(const PJRT_ExecuteOptions* options, size_t device) {
  if (!options || options->struct_size < offsetof(PJRT_ExecuteOptions, launch_id)) return nullptr;
  if (options->num_send_ops == 0 && options->num_recv_ops == 0) return nullptr;
  auto channels = std::make_shared<HostChannels>();
  for (const PJRT_SendCallbackInfo& info : of_device(device, options->send_callbacks, options->num_send_ops)) {
    if (info.send_callback) channels->sends[info.channel_id] = std::bind_front(send, info);
  }
  for (const PJRT_RecvCallbackInfo& info : of_device(device, options->recv_callbacks, options->num_recv_ops)) {
    if (info.recv_callback) channels->receives[info.channel_id] = std::bind_front(receive, info);
  }
  return channels;
}

void serve_host_transfers(PJRT_Api& api, Pumice_Extension& extension) {
  serve(api.PJRT_CopyToDeviceStream_AddChunk, [](auto& args) {
    Behind<PJRT_CopyToDeviceStream>& stream = behind(args.stream);
    args.transfer_complete = publish_event(Event::fired(add_chunk(stream, deref(args.chunk))));
  });
  serve(api.PJRT_CopyToDeviceStream_TotalBytes, [](auto& args) { args.total_bytes = behind(args.stream).total_bytes; });
  serve(api.PJRT_CopyToDeviceStream_CurrentBytes,
        [](auto& args) { args.current_bytes = behind(args.stream).current_bytes; });
  serve(api.PJRT_CopyToDeviceStream_GranuleSize, [](auto& args) {
    behind(args.stream);
    args.granule_size_in_bytes = 1;
  });
  serve(api.PJRT_CopyToDeviceStream_Destroy, [](auto& args) { destroy(withdraw(args.stream)); });
  serve(extension.AwaitCallbacks, [](auto& args) {
    constexpr int64_t kLongest = int64_t{1} << 40;  // So that the deadline cannot overflow.
    args.have_ended = await_own_effects(std::chrono::milliseconds(std::clamp<int64_t>(args.milliseconds, 0, kLongest)));
  });
  serve(extension.StopCallbacks, [](auto&) { stop_host_transfers(); });
}

}  // namespace pumice::plugin
