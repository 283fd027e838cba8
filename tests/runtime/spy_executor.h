#pragma once

#include <atomic>
#include <thread>

#include "runtime/event.h"
#include "runtime/executor.h"

namespace pumice {

// Passes every call on to a real executor, and counts, delays or fails some.
class SpyExecutor : public Executor {
 public:
  explicit SpyExecutor(std::shared_ptr<Executor> real) : claimed_limits(real->limits()), real_(std::move(real)) {}

  ExecutorLimits claimed_limits;
  Event may_end = Event::fired();
  std::atomic<bool> is_lost = false;
  mutable std::atomic<int> compiles = 0, compiler_starts = 0;
  std::atomic<int> loads = 0, device_blocks = 0, recorded_commands = 0, submissions = 0, device_thread_waits = 0;
  std::atomic<int> timed_commands = 0, duration_reads = 0;

  const DeviceInfo& info() const override { return real_->info(); }
  const ExecutorLimits& limits() const override { return claimed_limits; }
  std::string compiler_identity() const override { return real_->compiler_identity(); }
  std::string compile(const std::string& source) const override {
    ++compiles;
    return real_->compile(source);
  }
  void start_compiler() const override {
    ++compiler_starts;
    real_->start_compiler();
  }
  std::unique_ptr<LoadedKernel> load(const Kernel& kernel, const std::string& binary) override {
    ++loads;
    return real_->load(kernel, binary);
  }
  void wait(Ticket ticket) override {
    device_thread_waits += std::this_thread::get_id() == device_thread_;
    may_end.wait();
    real_->wait(ticket);
    if (is_lost) fail(Code::kUnavailable, "the device was lost");
  }
  void cancel_loops() override { real_->cancel_loops(); }
  std::unique_ptr<Block> allocate(MemoryKind kind, int64_t bytes) override {
    device_blocks += kind == MemoryKind::kDevice;
    return real_->allocate(kind, bytes);
  }
  std::unique_ptr<Recording> record(const Commands& commands, DeviceAddress table) override {
    recorded_commands += std::ssize(commands);
    return real_->record(commands, table);
  }
  std::unique_ptr<Recording> record_timed(const Commands& commands, DeviceAddress table) override {
    timed_commands += std::ssize(commands);
    return real_->record_timed(commands, table);
  }
  std::unique_ptr<Recording> record_library_call(const LaunchThunk& launch, bool timed) override {
    return real_->record_library_call(launch, timed);
  }
  std::vector<double> read_durations(const Recording& recording) override {
    ++duration_reads;
    return real_->read_durations(recording);
  }
  void copy(const Region& to, const Region& from) override { real_->copy(to, from); }
  void fill(const Region& region, uint32_t word) override { real_->fill(region, word); }
  void replay(const Recording& recording) override {
    ++replays_;
    real_->replay(recording);
  }
  void submit(Ticket ticket) override {
    device_thread_ = std::this_thread::get_id();
    ++submissions;
    real_->submit(ticket);
    submitted_replays_ = replays_;
  }

  bool was_last_submitted_here() const { return device_thread_.load() == std::this_thread::get_id(); }

  // A loop that stays on the device is one replay.
  void wait_until_looping() const {
    while (submitted_replays_ < (claimed_limits.records_loops ? 1 : 5)) std::this_thread::yield();
  }

 private:
  std::shared_ptr<Executor> real_;
  std::atomic<std::thread::id> device_thread_;
  int replays_ = 0;
  std::atomic<int> submitted_replays_ = 0;
};

}  // namespace pumice
