// The four steps of a transfer between two stages of a module group.
#include "runtime/device_context.h"
#include "runtime/group/participant.h"
#include "runtime/task_queue.h"

namespace pumice {

void run_channel_step(const ChannelThunk& thunk, const Participant& self) {
  const Route route = self.meeting.route_of(thunk.channel);
  const std::string what = fmt::format("channel {}", thunk.channel);
  switch (thunk.step) {
    case ChannelThunk::Step::kSendStart: return self.meeting.post(route, self.start_message(thunk.arrays));
    case ChannelThunk::Step::kSendDone: return TaskQueue::step_aside([&] { self.meeting.await_room(route, what); });
    case ChannelThunk::Step::kRecvStart: return self.meeting.claim(route);
    case ChannelThunk::Step::kRecvDone: break;
  }
  Message message;
  TaskQueue::step_aside([&] { message = self.meeting.take(route, self.rounds, what); });
  const uint8_t* next = message.bytes.get();
  for (const Slice& array : thunk.arrays) {
    self.context.transfers.write(self.region_of(array), HostArray::of_bytes(next, array.bytes));
    next += array.bytes;
  }
}

}  // namespace pumice
