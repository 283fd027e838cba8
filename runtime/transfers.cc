#include "runtime/transfers.h"

#include <algorithm>
#include <cstring>

#include "runtime/transfer_totals.h"

namespace pumice {
namespace {

constexpr int64_t kPiecesPerRing = 4;
constexpr int64_t kPieceAlignment = 64;
constexpr int64_t kMailboxes = 2;
constexpr size_t kMaxTrackedUses = 64;
// Below this, waiting for the device to be idle costs more than a second copy.
constexpr int64_t kMinDirectBytes = 1 << 20;

}  // namespace

Transfers::Transfers(Executor& executor, Stream& stream, int64_t ring_bytes)
    : executor_(executor),
      stream_(stream),
      piece_bytes_(round_up(ceil_div(ring_bytes, kPiecesPerRing), kPieceAlignment)),
      ring_bytes_(piece_bytes_ * kPiecesPerRing) {}

bool Transfers::clear_for_host(const Region& region) {
  if (region.bytes == 0 || !region.mapped()) return false;
  if (stream_.is_idle()) return true;
  if (region.bytes < kMinDirectBytes) return false;
  stream_.synchronize();
  return true;
}

void Transfers::write(const Region& to, const HostArray& from) {
  transfer_totals.bytes_uploaded += to.bytes;
  if (clear_for_host(to)) {
    pack(from, 0, to.bytes, to.mapped());
    return;
  }
  for (int64_t start = 0; start < to.bytes; start += piece_bytes_) {
    const Region piece = take_from_ring(std::min(piece_bytes_, to.bytes - start));
    pack(from, start, piece.bytes, piece.mapped());
    stream_.copy(to.part(start, piece.bytes), piece);
    note_ring_use(piece.bytes);
  }
}

void Transfers::read(const Region& from, uint8_t* to) {
  transfer_totals.bytes_downloaded += from.bytes;
  if (clear_for_host(from)) {
    std::memcpy(to, from.mapped(), from.bytes);
    return;
  }
  for (int64_t start = 0; start < from.bytes; start += piece_bytes_) {
    const Region piece = take_from_ring(std::min(piece_bytes_, from.bytes - start));
    stream_.copy(piece, from.part(start, piece.bytes));
    stream_.when_done([piece, destination = to + start](const Outcome& failure) {
      if (!failure) std::memcpy(destination, piece.mapped(), piece.bytes);
    });
    note_ring_use(piece.bytes);
  }
}

void Transfers::read_now(const Region& from, uint8_t* to) {
  const Outcome unread = outcome_of([&] { read(from, to); });
  stream_.wait_for_callbacks(stream_.flush());  // Also for a read that failed half way.
  if (unread) throw *unread;
}

Transfers::PendingScalar Transfers::request_scalar(const Region& from) {
  const Region mailbox{pinned_block(), ring_bytes_ + next_mailbox_ * kPieceAlignment, from.bytes};
  next_mailbox_ = (next_mailbox_ + 1) % kMailboxes;
  stream_.copy(mailbox, from);
  return {stream_.flush(), mailbox};
}

uint32_t Transfers::await_scalar(const PendingScalar& scalar) {
  stream_.wait(scalar.ticket);
  uint32_t value = 0;
  std::memcpy(&value, scalar.mailbox.mapped(), scalar.mailbox.bytes);
  return value;
}

Region Transfers::take_from_ring(int64_t bytes) {
  if (head_ % ring_bytes_ + bytes > ring_bytes_) head_ = round_up(head_, ring_bytes_);
  while (!uses_.empty() && (head_ + bytes - uses_.front().start > ring_bytes_ || uses_.size() > kMaxTrackedUses)) {
    stream_.wait_for_callbacks(uses_.front().ticket);
    uses_.pop_front();
  }
  return {pinned_block(), head_ % ring_bytes_, bytes};
}

// After the copy is on the stream: only then is its submission known.
void Transfers::note_ring_use(int64_t bytes) {
  const Ticket ticket = stream_.open_ticket();
  if (uses_.empty() || uses_.back().ticket != ticket) uses_.push_back({ticket, head_});
  head_ += round_up(bytes, kPieceAlignment);
  if (bytes == piece_bytes_) stream_.flush();
}

const Block* Transfers::pinned_block() {
  if (!pinned_) pinned_ = executor_.allocate(MemoryKind::kHost, ring_bytes_ + kMailboxes * kPieceAlignment);
  if (!pinned_) fail(Code::kResourceExhausted, "out of host memory: cannot pin {} bytes for transfers", ring_bytes_);
  return pinned_.get();
}

}  // namespace pumice
