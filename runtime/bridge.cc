#include "runtime/bridge.h"

#include <algorithm>
#include <chrono>

#include "runtime/device_context.h"
#include "runtime/transfer_totals.h"

namespace pumice {
namespace {

// A stream that is cancelled or fails tells nobody, so a thread that waits for the other side looks this often.
constexpr std::chrono::milliseconds kCheckInterval(20);

}  // namespace

Bridge::Bridge(std::shared_ptr<Executor> exporter, std::shared_ptr<Executor> importer, int64_t bytes, int64_t slots)
    : exporter_(std::move(exporter)),
      importer_(std::move(importer)),
      slot_bytes_(round_up(ceil_div(bytes, slots), MemoryPool::kAlignment)),
      exported_(dynamic_cast<Exporter&>(*exporter_->sharing()).export_memory(slot_bytes_ * slots)),
      imported_(dynamic_cast<Importer&>(*importer_->sharing()).import_memory(exported_->handles())) {
  for (int64_t slot = 0; slot < slots; ++slot) free_.push_back({.offset = slot * slot_bytes_});
}

// A task's event also fires where its work is skipped, so that is what tells the other side to give up.
void Bridge::connect(Task& send, Task& receive, int64_t bytes) {
  const auto bridge = shared_from_this();
  const auto crossing = std::make_shared<Crossing>();
  send.work = [bridge, crossing](DeviceContext& context, const Task& self) {
    bridge->send(context, *crossing, self.inputs[0]->memory.region());
  };
  receive.work = [bridge, crossing, bytes](DeviceContext& context, const Task& self) {
    Lease& memory = self.outputs[0]->memory;
    memory = context.allocate(bytes);
    bridge->receive(context, *crossing, memory.region());
  };
  send.done.on_ready([bridge, crossing](const Outcome& failure) { bridge->end_send(*crossing, failure); });
  receive.done.on_ready([bridge, crossing](const Outcome&) { bridge->end_receive(*crossing); });
  send.is_awaited = true;
  receive.foreign_inputs.push_back(send.done);
}

void Bridge::send(DeviceContext& context, Crossing& crossing, const Region& source) {
  for (int64_t start = 0; start < source.bytes; start += slot_bytes_) {
    std::optional<Slot> slot = take(context.stream, free_, [&] { return !crossing.has_receiver; });
    if (!slot) return;
    const Region piece = source.part(start, std::min(slot_bytes_, source.bytes - start));
    const Outcome failure = outcome_of(
        [&] { use(context, *slot, piece.bytes, [&](const Region& shared) { context.stream.copy(shared, piece); }); });
    pass_on(crossing, *slot, !failure);
    if (failure) throw *failure;
  }
}

void Bridge::receive(DeviceContext& context, Crossing& crossing, const Region& destination) {
  for (int64_t start = 0; start < destination.bytes; start += slot_bytes_) {
    std::optional<Slot> slot = take(context.stream, crossing.filled, [&] { return crossing.send_failure.has_value(); });
    if (!slot) throw *crossing.send_failure;
    const Region piece = destination.part(start, std::min(slot_bytes_, destination.bytes - start));
    const Outcome failure = outcome_of(
        [&] { use(context, *slot, piece.bytes, [&](const Region& shared) { context.stream.copy(piece, shared); }); });
    pass_on(crossing, *slot, false);
    if (failure) throw *failure;
    transfer_totals.bytes_bridged += piece.bytes;
  }
}

std::shared_ptr<Parcel> Bridge::try_deposit(DeviceContext& context, std::span<const Region> sources) {
  std::unique_lock lock(mutex_);
  if (free_.empty()) return nullptr;
  auto parcel = std::make_shared<Parcel>(shared_from_this(), free_.front());
  free_.pop_front();
  lock.unlock();
  context.stream.flush();  // As take() does.
  use(context, parcel->slot_, slot_bytes_, [&](const Region& shared) {
    int64_t offset = 0;
    for (const Region& source : sources) {
      context.stream.copy(shared.part(offset, source.bytes), source);
      offset += source.bytes;
    }
  });
  return parcel;
}

void Bridge::collect(DeviceContext& context, Parcel& parcel, std::span<const Region> destinations) {
  Bridge& bridge = *parcel.bridge_;
  int64_t offset = 0;
  context.stream.flush();
  bridge.use(context, parcel.slot_, bridge.slot_bytes_, [&](const Region& shared) {
    for (const Region& destination : destinations) {
      context.stream.copy(destination, shared.part(offset, destination.bytes));
      offset += destination.bytes;
    }
  });
  transfer_totals.bytes_bridged += offset;
}

Parcel::~Parcel() {
  const std::lock_guard lock(bridge_->mutex_);
  bridge_->free_.push_back(slot_);
}

void Bridge::end_send(Crossing& crossing, const Outcome& failure) {
  const std::lock_guard lock(mutex_);
  crossing.send_failure = failure;
  changed_.notify_all();
}

void Bridge::end_receive(Crossing& crossing) {
  const std::lock_guard lock(mutex_);
  crossing.has_receiver = false;
  free_.insert(free_.end(), crossing.filled.begin(), crossing.filled.end());
  crossing.filled.clear();
  changed_.notify_all();
}

// Submits first, as the other side may be waiting for an event of this stream. That also keeps earlier work out of a
// submission that waits.
std::optional<Bridge::Slot> Bridge::take(Stream& stream, std::deque<Slot>& slots,
                                         const std::function<bool()>& is_futile) {
  stream.flush();
  std::unique_lock lock(mutex_);
  do {
    stream.check_usable();
  } while (!changed_.wait_for(lock, kCheckInterval, [&] { return is_futile() || !slots.empty(); }));
  if (is_futile()) return std::nullopt;
  const Slot slot = slots.front();
  slots.pop_front();
  return slot;
}

void Bridge::pass_on(Crossing& crossing, const Slot& slot, bool is_filled) {
  const std::lock_guard lock(mutex_);
  (is_filled && crossing.has_receiver ? crossing.filled : free_).push_back(slot);
  changed_.notify_all();
}

void Bridge::use(DeviceContext& context, Slot& slot, int64_t bytes, const std::function<void(const Region&)>& copy) {
  const Side side = &context.executor == exporter_.get() ? Side::kExporter : Side::kImporter;
  SharedMemory& memory = side == Side::kExporter ? *exported_ : *imported_;
  const uint64_t value = ++(side == Side::kExporter ? exporter_releases_ : importer_releases_);
  const Region whole{&memory.block(), slot.offset, slot_bytes_};

  memory.acquire(whole, slot.last_user == side ? 0 : slot.released_at);
  copy(whole.part(0, bytes));
  memory.release(whole, value);
  context.stream.when_done([bridge = shared_from_this(), side, value](const Outcome& failure) {
    if (failure) outcome_of([&] { bridge->exported_->force(side, value); });
  });
  context.stream.flush();
  context.stream.check_usable();  // The driver may have refused the submission.
  slot.last_user = side;
  slot.released_at = value;
}

}  // namespace pumice
