#include "runtime/stream.h"

#include <utility>

namespace pumice {
namespace {

constexpr int64_t kMaxSubmissionCommands = 1024;
constexpr Ticket kMaxSubmissionsInFlight = 4;
constexpr int64_t kTransferWorkPerByte = 1;

}  // namespace

Stream::Stream(Executor& executor)
    : executor_(executor),
      budget_{kMaxSubmissionCommands, executor.limits().submission_work},
      completion_thread_([this] { complete_submissions(); }) {}

Stream::~Stream() {
  flush();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_submission_.notify_one();
  completion_thread_.join();
}

void Stream::copy(const Region& to, const Region& from) {
  if (from.bytes == 0) return;
  make_room({1, from.bytes * kTransferWorkPerByte});
  executor_.copy(to, from);
}

void Stream::fill(const Region& region, uint32_t word) {
  if (region.bytes == 0) return;
  make_room({1, region.bytes * kTransferWorkPerByte});
  executor_.fill(region, word);
}

void Stream::replay(const Recording& recording, const Cost& cost) {
  make_room(cost);
  executor_.replay(recording);
}

void Stream::when_done(Event::Callback callback) { open_callbacks_.push_back(std::move(callback)); }

void Stream::make_room(const Cost& cost) {
  if (!(open_cost_ + cost).fits(budget_)) flush();
  check_usable();
  open_cost_ = open_cost_ + cost;
}

Ticket Stream::flush() {
  if (open_cost_.commands == 0 && open_callbacks_.empty()) return submitted_;
  open_cost_ = {};
  ++submitted_;
  if (!unless_failed([&] { executor_.submit(submitted_); })) accepted_ = submitted_;
  {
    const std::lock_guard lock(mutex_);
    in_flight_.push_back({submitted_, std::exchange(open_callbacks_, {})});
  }
  has_submission_.notify_one();
  if (submitted_ > kMaxSubmissionsInFlight) wait_for_callbacks(submitted_ - kMaxSubmissionsInFlight);
  return submitted_;
}

void Stream::wait(Ticket ticket) {
  if (const Outcome failure = await(ticket)) throw *failure;
}

void Stream::wait_for_callbacks(Ticket ticket) {
  if (ticket > submitted_) ticket = flush();
  std::unique_lock lock(mutex_);
  has_retired_.wait(lock, [&] { return retired_ >= ticket; });
}

void Stream::cancel() {
  cancelled_ = true;
  executor_.cancel_loops();
}

bool Stream::is_idle() const {
  if (open_cost_.commands > 0 || !open_callbacks_.empty()) return false;
  const std::lock_guard lock(mutex_);
  return retired_ == submitted_ && !failure_;
}

void Stream::check_usable() const {
  if (cancelled_) fail(Code::kCancelled, "the device was closed before this work ran");
  const std::lock_guard lock(mutex_);
  if (failure_) throw *failure_;
}

// A wait for a submission that the driver refused would never end. Those that it took may still be using memory.
Outcome Stream::await(Ticket ticket) {
  bool has_waited = false;
  Outcome failure = unless_failed([&] {
    has_waited = true;
    executor_.wait(ticket);
  });
  if (!has_waited && accepted_ > 0) outcome_of([&] { executor_.wait(std::min<Ticket>(ticket, accepted_)); });
  return failure;
}

Outcome Stream::unless_failed(const std::function<void()>& driver_call) {
  std::unique_lock lock(mutex_);
  if (failure_) return failure_;
  lock.unlock();
  Outcome outcome = outcome_of(driver_call);
  if (outcome && outcome->code() == Code::kResourceExhausted) {  // Which elsewhere means that the device is well.
    outcome = Error(Code::kUnavailable,
                    fmt::format("{}, and the device's work and arrays are lost. Restart the program", outcome->what()));
  }
  lock.lock();
  if (!failure_) failure_ = outcome;
  return outcome;
}

void Stream::complete_submissions() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_submission_.wait(lock, [&] { return closing_ || !in_flight_.empty(); });
    if (in_flight_.empty()) return;
    Submission submission = std::move(in_flight_.front());
    in_flight_.pop_front();
    lock.unlock();

    const Outcome outcome = await(submission.ticket);
    // Each is destroyed before the next runs, so what it holds is free by the time that an event fires.
    for (Event::Callback& callback : submission.callbacks) std::exchange(callback, nullptr)(outcome);

    lock.lock();
    retired_ = submission.ticket;
    has_retired_.notify_one();
  }
}

}  // namespace pumice
