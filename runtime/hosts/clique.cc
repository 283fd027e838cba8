#include "runtime/hosts/clique.h"

#include <algorithm>
#include <thread>

#include "runtime/device_context.h"
#include "runtime/group/participant.h"
#include "runtime/task_queue.h"

namespace pumice {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollingPeriod(20), kStorePeriod(500), kTimeToTellOfFailure(1000);
constexpr int kPausesPerWait = 16;

// It travels with each piece, so that devices which disagree get an error and not each other's wrong bytes.
struct Stamp {
  int64_t call = 0;
  int64_t exchange = 0;
  int64_t bytes = 0;
  uint64_t rounds = 0;  // A hash.
  bool operator==(const Stamp&) const = default;
};

uint64_t hash_of_rounds(const Dims& rounds) {
  uint64_t hash = 0;
  for (int64_t round : rounds) hash = (hash + round + 1) * 0x9e3779b97f4a7c15;
  return hash;
}

}  // namespace

// The watchdog of one wait. A fabric may never notice that a peer has failed or gone.
class Clique::Patience {
 public:
  Patience(Clique& clique, std::string what) : clique_(clique), what_(std::move(what)) {}

  void check() {
    if (Clock::now() >= next_question_) {
      clique_.ask_for_failures();
      next_question_ = Clock::now() + kStorePeriod;
    }
    clique_.check_unfailed();
    if (Clock::now() - start_ < timeout_) return;
    pumice::fail(Code::kDeadlineExceeded, "{}, and gives up after {} s. PUMICE_PEER_TIMEOUT sets that time", what_,
                 std::chrono::duration<double>(timeout_).count());
  }

  // The pauses grow with the wait, so a short one costs little time and a long one little work.
  void poll(const std::function<bool()>& is_over) {
    for (; !is_over(); check())
      std::this_thread::sleep_for(std::min<Clock::duration>((Clock::now() - start_) / kPausesPerWait, kPollingPeriod));
  }

 private:
  Clique& clique_;
  const std::string what_;
  const std::chrono::milliseconds timeout_ = peer_timeout();
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_question_ = start_ + kStorePeriod;
};

class Clique::Call : public Carrier {
 public:
  Call(std::shared_ptr<Clique> clique, const Dims& members)
      : clique_(std::move(clique)), number_(clique_->calls_so_far_++) {
    const Dims& devices = clique_->devices_;
    for (int64_t id : members) ranks_.push_back(static_cast<int>(std::ranges::find(devices, id) - devices.begin()));
  }

  void enter(int member) override {
    const int rank = ranks_[member];
    if (!clique_->seats_.at(rank).has_joined) TaskQueue::step_aside([&] { clique_->join(rank); });
  }

  void exchange(const ExchangeThunk& thunk, const Pieces& pieces, const Participant& self) override {
    meet_local_peers(thunk, pieces, self);
    DeviceContext& context = self.context;
    const int64_t stamp_bytes = sizeof(Stamp), all_bytes = (1 + std::ssize(pieces.received)) * stamp_bytes;
    const Lease on_host = context.allocate(all_bytes, true), on_card = context.allocate(all_bytes);
    const Region host_stamps = on_host.region().part(0, all_bytes), card_stamps = on_card.region().part(0, all_bytes);

    std::vector<Communicator::Transfer> sends, receives;
    for (const Piece& piece : pieces.sent) {
      sends.push_back({ranks_[piece.peer], card_stamps.part(0, stamp_bytes)});
      sends.push_back({ranks_[piece.peer], self.region_of(thunk.source).part(piece.offset, pieces.bytes)});
    }
    for (int64_t k = 0; const Piece& piece : pieces.received) {
      receives.push_back({ranks_[piece.peer], card_stamps.part(++k * stamp_bytes, stamp_bytes)});
      receives.push_back({ranks_[piece.peer], self.region_of(thunk.destination).part(piece.offset, pieces.bytes)});
    }

    // Through the stream, as work that is still on it may use the same memory.
    const Stamp own{number_, thunk.number, pieces.bytes, hash_of_rounds(self.rounds)};
    context.transfers.write(card_stamps.part(0, stamp_bytes), HostArray::of_bytes(&own, stamp_bytes));
    transfer(thunk, self, sends, receives, [&] { context.stream.copy(host_stamps, card_stamps); });

    const auto* theirs = reinterpret_cast<const Stamp*>(host_stamps.mapped());
    for (const Piece& piece : pieces.received) {
      if (*++theirs == own) continue;
      pumice::fail(Code::kFailedPrecondition,
                   "{}: {} is at another transfer than {}. Their programs, loops or conditionals disagree",
                   thunk.description, self.meeting.name_of(piece.peer), self.meeting.name_of(self.member));
    }
  }

  void fail(const Error& error) override { clique_->fail(error); }

 private:
  // A transfer holds up its card's stream, which a callback of another device in this process may still need.
  void meet_local_peers(const ExchangeThunk& thunk, const Pieces& pieces, const Participant& self) const {
    Dims peers;
    for (const auto* list : {&pieces.sent, &pieces.received}) {
      for (const Piece& piece : *list) {
        if (clique_->seats_.contains(ranks_[piece.peer]) && !contains(peers, piece.peer)) peers.push_back(piece.peer);
      }
    }
    if (peers.empty()) return;
    for (int peer : peers)
      self.meeting.post({self.member, peer, thunk.number}, {.rounds = self.rounds, .ready = Event::fired()});
    TaskQueue::step_aside([&] {
      for (int peer : peers) self.meeting.take({peer, self.member, thunk.number}, self.rounds, thunk.description);
    });
  }

  // Returns once the transfers, and what `then` puts on the stream, have ended.
  void transfer(const ExchangeThunk& thunk, const Participant& self, std::span<const Communicator::Transfer> sends,
                std::span<const Communicator::Transfer> receives, const std::function<void()>& then) const {
    Stream& stream = self.context.stream;
    Seat& seat = clique_->seats_.at(ranks_[self.member]);
    const std::lock_guard lock(seat.mutex);
    clique_->check_unfailed();
    const std::string& name = self.meeting.name_of(self.member);
    Patience patience(*clique_, fmt::format("{}: {} waits for its peers", thunk.description, name));
    const auto is_settled = [&] {
      stream.check_usable();
      return seat.communicator->is_settled();
    };
    const Outcome failure = outcome_of([&] {
      seat.communicator->start(sends, receives);
      patience.poll(is_settled);
      then();
      const Event done;
      stream.when_done([done](const Outcome& outcome) { done.fire(outcome); });
      stream.flush();
      for (; !done.wait_until(Clock::now() + kPollingPeriod); patience.check()) is_settled();
      is_settled();  // A transfer that fails ends too.
    });
    if (!failure) return;
    clique_->ask_for_failures();  // A peer that gave up has told why, which says more than its closed connection.
    clique_->fail(*failure);
    seat.communicator->abort();
    clique_->check_unfailed();
  }

  const std::shared_ptr<Clique> clique_;
  const int64_t number_;
  std::vector<int> ranks_;  // By member.
};

Clique::Clique(Dims devices, const std::map<int64_t, std::shared_ptr<Executor>>& executors, Store store)
    : devices_(std::move(devices)), store_(std::move(store)) {
  for (int rank = 0; rank < std::ssize(devices_); ++rank) {
    if (const auto own = executors.find(devices_[rank]); own != executors.end()) seats_[rank].executor = own->second;
  }
}

std::unique_ptr<Carrier> Clique::next_call(const Dims& members) {
  return std::make_unique<Call>(shared_from_this(), members);
}

void Clique::join(int rank) {
  Seat& seat = seats_.at(rank);
  const std::lock_guard lock(seat.mutex);
  check_unfailed();
  if (seat.has_joined) return;
  const Outcome failure = outcome_of([&] {
    Fabric& fabric = *seat.executor->fabric();
    Patience patience(*this, fmt::format("device {} waits for the other processes to make this call", devices_[rank]));
    if (rank == 0) store_.put("id", fabric.make_id(), peer_timeout());
    std::optional<std::string> id;
    patience.poll([&] { return (id = store_.get("id", kStorePeriod)).has_value(); });
    seat.communicator = fabric.join(*id, rank, static_cast<int>(devices_.size()));
    patience.poll([&] { return seat.communicator->is_settled(); });
    seat.has_joined = true;
  });
  if (!failure) return;
  fail(*failure);
  if (seat.communicator) seat.communicator->abort();
  check_unfailed();
}

// The store refuses all but the first process to tell, and it may be gone. Then the others time out.
void Clique::fail(const Error& error) {
  std::unique_lock lock(mutex_);
  if (failure_) return;
  failure_ = error;
  lock.unlock();
  outcome_of([&] { store_.put("failure", error.what(), kTimeToTellOfFailure); });
}

void Clique::check_unfailed() {
  const std::lock_guard lock(mutex_);
  if (failure_) throw *failure_;
}

void Clique::ask_for_failures() {
  std::optional<std::string> told;
  outcome_of([&] { told = store_.get("failure", kPollingPeriod); });
  const std::lock_guard lock(mutex_);
  if (told && !failure_) failure_ = Error(Code::kUnavailable, *told);
}

}  // namespace pumice
