#include "runtime/background.h"

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/system.h"

namespace pumice {
namespace {

// Never destroyed, as a device's thread may bring a job while the process exits.
struct Jobs {
  std::mutex mutex;
  std::condition_variable thread_ended;
  std::deque<std::function<void()>> waiting;
  bool has_thread = false;
  bool is_exiting = false;
  const int process = process_id();  // A forked child lacks the thread.
};

Jobs& jobs() {
  static Jobs* const kJobs = new Jobs;
  return *kJobs;
}

void take_jobs() {
  std::unique_lock lock(jobs().mutex);
  while (!jobs().waiting.empty() && !jobs().is_exiting) {
    std::function<void()> job = std::move(jobs().waiting.front());
    jobs().waiting.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
  jobs().has_thread = false;
  jobs().thread_ended.notify_all();
}

}  // namespace

void stop_background_jobs() {
  if (jobs().process != process_id()) return;
  std::unique_lock lock(jobs().mutex);
  jobs().is_exiting = true;
  jobs().thread_ended.wait(lock, [] { return !jobs().has_thread; });
}

void run_in_background(std::function<void()> job) {
  const std::lock_guard lock(jobs().mutex);
  jobs().waiting.push_back(std::move(job));
  if (jobs().is_exiting) return;
  std::atexit(stop_background_jobs);  // Each time, so that it runs before those of a compiler that has started since.
  if (jobs().has_thread) return;
  std::thread(take_jobs).detach();
  jobs().has_thread = true;
}

}  // namespace pumice
