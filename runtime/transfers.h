// Moves bytes between the host and the device, in stream order.
#pragma once

#include <deque>
#include <memory>

#include "runtime/host_array.h"
#include "runtime/stream.h"

namespace pumice {

// Transfers pass through one ring of pinned memory, piece by piece, so that the host's copying overlaps the device's.
// Where the host can map the device's memory, large ones skip it, as all do while the device is idle. Used by the
// device's thread only.
class Transfers {
 public:
  // A scalar on its way to the host. At most two are outstanding.
  struct PendingScalar {
    Ticket ticket;
    Region mailbox;
  };

  Transfers(Executor& executor, Stream& stream, int64_t ring_bytes);

  // Has read all of `from` when it returns.
  void write(const Region& to, const HostArray& from);
  // Has written `to` by the time that a later Stream::when_done() callback runs.
  void read(const Region& from, uint8_t* to);
  // Waits for the bytes. After it has thrown, nothing writes to `to` any more.
  void read_now(const Region& from, uint8_t* to);

  // For a predicate or an index, of at most four bytes.
  PendingScalar request_scalar(const Region& from);
  uint32_t await_scalar(const PendingScalar& scalar);

 private:
  struct Use {
    Ticket ticket;
    int64_t start;  // A position that only grows; the ring's size divides it into laps.
  };

  // Whether the host may now touch the region itself. For a large one, it waits until the device is idle.
  bool clear_for_host(const Region& region);
  Region take_from_ring(int64_t bytes);
  void note_ring_use(int64_t bytes);
  const Block* pinned_block();

  Executor& executor_;
  Stream& stream_;
  const int64_t piece_bytes_;
  const int64_t ring_bytes_;
  std::unique_ptr<Block> pinned_;  // The ring, then two mailboxes. Made at first use.
  int64_t head_ = 0;
  std::deque<Use> uses_;  // The first piece of each submission that may be using the ring.
  int next_mailbox_ = 0;
};

}  // namespace pumice
