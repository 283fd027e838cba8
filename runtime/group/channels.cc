// The four steps of a transfer between two stages of a module group.
#include "runtime/bridge.h"
#include "runtime/device_context.h"
#include "runtime/group/participant.h"
#include "runtime/task_queue.h"

namespace pumice {
namespace {

std::vector<Region> channel_regions(const ChannelThunk& thunk, const Participant& self) {
  std::vector<Region> regions;
  regions.reserve(thunk.arrays.size());
  for (const Slice& array : thunk.arrays) regions.push_back(self.region_of(array));
  return regions;
}

// It stays on the card where a slot is free, and else passes through the host.
Message pack_for_channel(const ChannelThunk& thunk, const Participant& self, Bridge* bridge) {
  Message message{.rounds = self.rounds};
  if (bridge) message.parcel = bridge->try_deposit(self.context, channel_regions(thunk, self));
  if (!message.parcel) return self.start_message(thunk.arrays);
  self.context.stream.when_done([ready = message.ready](const Outcome& outcome) { ready.fire(outcome); });
  self.context.stream.flush();
  return message;
}

void unpack_from_channel(const ChannelThunk& thunk, const Participant& self, const Message& message) {
  const std::vector<Region> regions = channel_regions(thunk, self);
  if (message.parcel) return Bridge::collect(self.context, *message.parcel, regions);
  const uint8_t* next = message.bytes.get();
  for (const Region& region : regions) {
    self.context.transfers.write(region, HostArray::of_bytes(next, region.bytes));
    next += region.bytes;
  }
}

}  // namespace

void run_channel_step(const ChannelThunk& thunk, const Participant& self) {
  const ChannelPath path = self.meeting.path_of(thunk.channel);
  const Route& route = path.route;
  const std::string what = fmt::format("channel {}", thunk.channel);
  switch (thunk.step) {
    case ChannelThunk::Step::kSendStart:
      return self.meeting.post(route, pack_for_channel(thunk, self, path.bridge.get()));
    case ChannelThunk::Step::kSendDone: return TaskQueue::step_aside([&] { self.meeting.await_room(route, what); });
    case ChannelThunk::Step::kRecvStart: return self.meeting.claim(route);
    case ChannelThunk::Step::kRecvDone: break;
  }
  Message message;
  TaskQueue::step_aside([&] { message = self.meeting.take(route, self.rounds, what); });
  unpack_from_channel(thunk, self, message);
}

}  // namespace pumice
