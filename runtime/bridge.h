// Copies between two executors on one card, through a few slots of memory that both can see.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "runtime/sharing.h"
#include "runtime/task_queue.h"

namespace pumice {

class Parcel;
class Stream;

// The sender fills a slot and the receiver empties it, in either direction. The two streams order this by timelines,
// so no thread waits for the data. A thread waits only for the other to submit: a stream is never given a wait whose
// signal has not been submitted, so it cannot be left waiting by a side that fails or closes.
class Bridge : public std::enable_shared_from_this<Bridge> {
 public:
  static constexpr int64_t kSlotsForCopies = 4;

  // `exporter` has an Exporter, and `importer` an Importer of the same card. Throws where either refuses.
  Bridge(std::shared_ptr<Executor> exporter, std::shared_ptr<Executor> importer, int64_t bytes,
         int64_t slots = kSlotsForCopies);

  // Gives work to two tasks: `send` has the array as its input, and `receive` the copy as its output. They may wait
  // for each other, so all such pairs must be in the same order in every queue.
  void connect(Task& send, Task& receive, int64_t bytes);

  // For channels, whose ends must never wait for a slot: its holder may be waiting for them. A bridge serves either
  // these or connect(). Each is called on its side's device thread, and the regions together fit in one slot.
  std::shared_ptr<Parcel> try_deposit(DeviceContext& context,
                                      std::span<const Region> sources);  // Null where all are taken.
  static void collect(DeviceContext& context, Parcel& parcel, std::span<const Region> destinations);

 private:
  friend class Parcel;

  struct Slot {
    int64_t offset = 0;
    Side last_user = Side::kExporter;
    uint64_t released_at = 0;  // On the last user's timeline.
  };

  // One array on its way.
  struct Crossing {
    std::deque<Slot> filled;
    Outcome send_failure;
    bool has_receiver = true;
  };

  void send(DeviceContext& context, Crossing& crossing, const Region& source);
  void receive(DeviceContext& context, Crossing& crossing, const Region& destination);
  void end_send(Crossing& crossing, const Outcome& failure);
  void end_receive(Crossing& crossing);

  std::optional<Slot> take(Stream& stream, std::deque<Slot>& slots, const std::function<bool()>& is_futile);
  void pass_on(Crossing& crossing, const Slot& slot, bool is_filled);
  void use(DeviceContext& context, Slot& slot, int64_t bytes, const std::function<void(const Region&)>& copy);

  const std::shared_ptr<Executor> exporter_;
  const std::shared_ptr<Executor> importer_;
  const int64_t slot_bytes_;
  const std::unique_ptr<ExportedMemory> exported_;
  const std::unique_ptr<SharedMemory> imported_;
  uint64_t exporter_releases_ = 0;  // Each belongs to its side's thread.
  uint64_t importer_releases_ = 0;

  std::mutex mutex_;  // For the free slots and every Crossing.
  std::condition_variable changed_;
  std::deque<Slot> free_;
};

// A filled slot. It returns to its bridge when this is destroyed, collected or not.
class Parcel {
 public:
  Parcel(std::shared_ptr<Bridge> bridge, Bridge::Slot slot) : bridge_(std::move(bridge)), slot_(slot) {}
  Parcel(const Parcel&) = delete;
  ~Parcel();

 private:
  friend class Bridge;

  const std::shared_ptr<Bridge> bridge_;
  Bridge::Slot slot_;
};

}  // namespace pumice
