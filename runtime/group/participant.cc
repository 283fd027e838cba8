#include "runtime/group/participant.h"

#include "runtime/device_context.h"

namespace pumice {

Message Participant::start_message(std::span<const Slice> arrays) const {
  Message message{.rounds = rounds};
  for (const Slice& array : arrays) message.size += array.bytes;
  message.bytes = allocate_host_bytes(message.size);
  const Outcome unread = outcome_of([&] {
    uint8_t* next = message.bytes.get();
    for (const Slice& array : arrays) context.transfers.read(region_of(array), std::exchange(next, next + array.bytes));
  });
  // It holds the bytes for a read that failed half way, too.
  context.stream.when_done([message](const Outcome& failure) { message.ready.fire(failure); });
  if (unread) throw *unread;
  context.stream.flush();
  return message;
}

}  // namespace pumice
