// Gathers a device's work into submissions, and follows them to their end on a thread of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/event.h"
#include "runtime/executor.h"

namespace pumice {

// What a piece of work adds to a submission.
struct Cost {
  int64_t commands = 0;
  int64_t work = 0;  // As LaunchThunk::work.

  Cost operator+(const Cost& other) const { return {commands + other.commands, work + other.work}; }
  bool fits(const Cost& budget) const { return commands <= budget.commands && work <= budget.work; }
};

// Used by the device's thread only, except where stated. Once a submission fails the stream stays failed.
class Stream {
 public:
  explicit Stream(Executor& executor);
  ~Stream();  // Waits for all submissions and their callbacks.

  // These may submit what came before, and then wait to bound the work in flight. They throw as check_usable() does.
  void copy(const Region& to, const Region& from);
  void fill(const Region& region, uint32_t word);
  void replay(const Recording& recording, const Cost& cost);

  // Runs `callback` on the completion thread, in order, once all that came before has ended. It gets the stream's
  // error.
  void when_done(Event::Callback callback);

  // Submits what has been gathered, if anything, and gives the last ticket.
  Ticket flush();
  Ticket open_ticket() const { return submitted_ + 1; }  // What the work now being gathered will get.
  void wait(Ticket ticket);
  void wait_for_callbacks(Ticket ticket);
  void synchronize() { wait(flush()); }

  // Whether all its work has ended well, and its callbacks have run.
  bool is_idle() const;

  // Throws where the stream has failed or is cancelled.
  void check_usable() const;

  // On any thread:
  void cancel();
  bool is_completion_thread() const { return std::this_thread::get_id() == completion_thread_.get_id(); }

 private:
  struct Submission {
    Ticket ticket = 0;
    std::vector<Event::Callback> callbacks;
  };

  void make_room(const Cost& cost);
  void complete_submissions();
  Outcome unless_failed(const std::function<void()>& driver_call);
  Outcome await(Ticket ticket);

  Executor& executor_;
  const Cost budget_;
  Cost open_cost_;
  std::vector<Event::Callback> open_callbacks_;
  Ticket submitted_ = 0;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  std::condition_variable has_submission_;
  std::condition_variable has_retired_;
  std::deque<Submission> in_flight_;
  Ticket retired_ = 0;  // Its callbacks have run.
  Outcome failure_;
  std::atomic<Ticket> accepted_ = 0;  // The last that the driver took.
  bool closing_ = false;
  std::thread completion_thread_;
};

}  // namespace pumice
