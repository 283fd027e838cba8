#include "runtime/group/exchange.h"

#include <algorithm>

#include "runtime/device_context.h"
#include "runtime/group/participant.h"
#include "runtime/group/remote.h"
#include "runtime/task_queue.h"

namespace pumice {

Pieces pieces_of(const ExchangeThunk& thunk, int device) {
  using enum ExchangeAttrs::Pattern;
  const ExchangeAttrs::Pattern pattern = thunk.exchange.pattern;
  Pieces pieces{thunk.source.bytes / (pattern == kDeal ? std::ssize(thunk.exchange.groups[0]) : 1)};
  for (const Dims& group : thunk.exchange.groups) {
    if (pattern == kPairs) {
      if (group[0] == device) pieces.sent.push_back({static_cast<int>(group[1])});
      if (group[1] == device) pieces.received.push_back({static_cast<int>(group[0])});
    } else if (contains(group, device)) {
      for (int64_t k = 0; k < std::ssize(group); ++k) {
        pieces.sent.push_back({static_cast<int>(group[k]), pattern == kDeal ? k * pieces.bytes : 0});
        pieces.received.push_back({static_cast<int>(group[k]), k * pieces.bytes});
      }
    }
  }
  return pieces;
}

void run_exchange(const ExchangeThunk& thunk, const Participant& self) {
  Pieces pieces = pieces_of(thunk, self.member);
  const Region source = self.region_of(thunk.source), destination = self.region_of(thunk.destination);
  if (const auto kept = std::ranges::find(pieces.sent, self.member, &Piece::peer); kept != pieces.sent.end()) {
    const auto place = std::ranges::find(pieces.received, self.member, &Piece::peer);
    self.context.stream.copy(destination.part(place->offset, pieces.bytes), source.part(kept->offset, pieces.bytes));
    pieces.sent.erase(kept);
    pieces.received.erase(place);
  }
  if (pieces.sent.empty() && pieces.received.empty()) return;
  if (Carrier* carrier = self.meeting.carrier()) return carrier->exchange(thunk, pieces, self);

  const auto to = [&](const Piece& piece) { return Route{self.member, piece.peer, thunk.number}; };
  const auto from = [&](const Piece& piece) { return Route{piece.peer, self.member, thunk.number}; };
  for (const Piece& piece : pieces.received) self.meeting.claim(from(piece));
  const Message whole = pieces.sent.empty() ? Message() : self.start_message({&thunk.source, 1});
  for (const Piece& piece : pieces.sent) {
    self.meeting.post(to(piece),
                      {{whole.bytes, whole.bytes.get() + piece.offset}, pieces.bytes, whole.rounds, whole.ready});
  }

  std::vector<Message> arrived;
  TaskQueue::step_aside([&] {
    for (const Piece& piece : pieces.received)
      arrived.push_back(self.meeting.take(from(piece), self.rounds, thunk.description));
    for (const Piece& piece : pieces.sent) self.meeting.await_room(to(piece), thunk.description);
  });
  for (size_t k = 0; k < arrived.size(); ++k) {
    if (arrived[k].size != pieces.bytes) {
      fail(Code::kFailedPrecondition, "{}: device {} sent {} bytes and not {}, so it runs another program",
           thunk.description, pieces.received[k].peer, arrived[k].size, pieces.bytes);
    }
    self.context.transfers.write(destination.part(pieces.received[k].offset, pieces.bytes),
                                 HostArray::of_bytes(arrived[k].bytes.get(), pieces.bytes));
  }
}

}  // namespace pumice
