#include "runtime/task_queue.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "runtime/background.h"
#include "runtime/device_context.h"
#include "runtime/system.h"

namespace pumice {
namespace {

constexpr size_t kMaxQueuedTasks = 256;
constexpr int kMaxTasksPerSubmission = 32;  // So that events keep firing while the queue never empties.
constexpr std::chrono::seconds kGraceAtExit(2);
constexpr std::chrono::seconds kLongestWaitForRoom(1);  // A host sees Ctrl-C only between its calls.

// Never destroyed, as a host may close its devices from its own exit handlers.
struct OpenQueues {
  std::mutex mutex;
  std::map<TaskQueue*, int> owning_process;  // A forked child has the queues but not their threads.
};

OpenQueues& open_queues() {
  static auto* queues = new OpenQueues;
  return *queues;
}

void for_each_open_queue(const std::function<void(TaskQueue&)>& action) {
  const std::lock_guard lock(open_queues().mutex);
  for (const auto& [queue, process] : open_queues().owning_process) {
    if (process == process_id()) action(*queue);
  }
}

void close_open_queues() {
  stop_host_transfers();
  for_each_open_queue(&TaskQueue::close);
}

// A caller is whoever queues tasks: a thread of the host's, or one run of a callback.
std::atomic<uint64_t> callers_so_far = 0;
thread_local uint64_t this_caller = ++callers_so_far;
thread_local TaskQueue* driven_queue = nullptr;  // Whose role this thread holds.

// The inputs' events have fired by now, as they were made earlier on the same stream, or are foreign and about to.
Outcome first_error(const std::vector<Event>& inputs, const Outcome& own, const Outcome& device) {
  for (const Event& input : inputs) {
    if (const Outcome& failure = input.wait()) return failure;
  }
  return own ? own : device;
}

void check_inputs(const Task& task) {
  for (const auto& input : task.inputs) {
    if (!input->is_made) fail(Code::kCancelled, "an input waits for a host callback, and the process is exiting");
    if (!input->memory)
      fail(Code::kInvalidArgument, "a buffer was donated by another thread while this call was being made");
  }
}

bool has_its_inputs(const Task& task) {
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    const Storage& input = *task.inputs[i];
    if (!input.is_made || (!task.consumed.empty() && task.consumed[i] && input.queued_uses > 1)) return false;
  }
  return true;
}

}  // namespace

TaskQueue::TaskQueue(DeviceContext& context) : context_(context) {
  threads_.emplace_back([this] { serve(); });
  const std::lock_guard lock(open_queues().mutex);
  open_queues().owning_process[this] = process_id();
  std::atexit(close_open_queues);  // For each queue, so that it runs before the handlers of that queue's driver.
}

TaskQueue::~TaskQueue() {
  {
    const std::lock_guard lock(open_queues().mutex);
    open_queues().owning_process.erase(this);
  }
  {
    const std::lock_guard lock(door_->mutex_);
    door_->queue_ = nullptr;
  }
  close();
}

void TaskQueue::Door::push(Task task) {
  const std::lock_guard lock(mutex_);
  if (queue_) return queue_->push(std::move(task));
  task.done.fire(Error(Code::kCancelled, "the device was closed before this work ran"));
}

std::shared_ptr<TaskQueue::Door> TaskQueue::promise_task() {
  const std::lock_guard lock(mutex_);
  ++promises_left_;
  has_room_.notify_all();
  return door_;
}

void TaskQueue::push(Task task) {
  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    task.done.fire(outcome_of([&] { context_.stream.check_usable(); }));
    return;
  }
  for (const auto& input : task.inputs) ++input->queued_uses;
  if (task.has_effects) {
    ++effects_left_;
    std::erase_if(last_effects_, [](const auto& entry) { return entry.second.is_ready(); });
    last_effects_[this_caller] = task.done;
  }
  if (can_run_in_caller(task)) {
    drive(lock, [&] {
      run({std::move(task), this_caller, true});
      flush();
    });
    if (!tasks_.empty() || closed_) has_task_.notify_one();
    return;
  }
  tasks_.push_back({std::move(task), this_caller});
  const bool is_idle = !is_driven_;
  lock.unlock();
  if (is_idle) has_task_.notify_one();
}

bool TaskQueue::can_run_in_caller(const Task& task) const {
  return task.is_brief && !driven_queue && !is_driven_ && tasks_.empty() && absences_.empty() && promises_left_ == 0 &&
         context_.stream.is_idle();
}

// The tasks of others may all be waiting for a callback, which in turn waits for this caller.
void TaskQueue::wait_for_room() {
  if (driven_queue == this || context_.stream.is_completion_thread()) return;
  std::unique_lock lock(mutex_);
  if (tasks_.size() < kMaxQueuedTasks) return;
  has_room_.wait_for(lock, kLongestWaitForRoom, [&] {
    return tasks_.size() <= kMaxQueuedTasks / 2 || promises_left_ > 0 ||
           std::ranges::find(tasks_, this_caller, &Queued::caller) == tasks_.end();
  });
}

Event TaskQueue::last_own_effect() {
  const std::lock_guard lock(mutex_);
  const auto found = last_effects_.find(this_caller);
  return found == last_effects_.end() ? Event::fired() : found->second;
}

void TaskQueue::cancel() {
  context_.stream.cancel();
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    refuses_absences_ = true;
  }
  has_task_.notify_all();
}

void TaskQueue::close() {
  cancel();
  if (has_begun_closing_.exchange(true)) return;
  for (std::thread& thread : threads_) thread.join();
  context_.stream.wait_for_callbacks(context_.stream.flush());
}

void TaskQueue::refuse_stepping_aside() {
  const std::lock_guard lock(mutex_);
  refuses_absences_ = true;
}

void TaskQueue::abandon_waits(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  role_is_free_.wait_until(lock, deadline, [&] { return std::ssize(absences_) <= returning_; });
  std::erase_if(absences_, [&](Absence* absence) {
    const auto thread = std::ranges::find(threads_, absence->thread, &std::thread::get_id);
    auto expected = Absence::State::kAway;
    if (!absence->state.compare_exchange_strong(expected, Absence::State::kAbandoned)) return false;
    thread->detach();
    threads_.erase(thread);
    return true;
  });
  has_task_.notify_one();
}

void TaskQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    if (is_driven_ || returning_ > 0) {
      has_task_.wait(lock);
    } else if (const auto next = next_task(); next != tasks_.end()) {
      Queued queued = std::move(*next);
      tasks_.erase(next);
      if (!absences_.empty() || tasks_.size() == kMaxQueuedTasks / 2) has_room_.notify_all();
      drive(lock, [&] { run(std::move(queued)); });
    } else if (unsubmitted_ > 0) {
      drive(lock, [&] { flush(); });
    } else if (closed_) {
      return has_task_.notify_all();  // A task that has stepped aside comes back to run what depends on it.
    } else {
      has_task_.wait(lock);
    }
  }
}

std::deque<TaskQueue::Queued>::iterator TaskQueue::next_task() {
  if (absences_.empty() && (promises_left_ == 0 || closed_)) return tasks_.begin();
  std::vector<CallerId> held_up;  // Those with an effect that has not ended.
  held_up.reserve(absences_.size());
  for (const Absence* absence : absences_) held_up.push_back(absence->caller);
  return std::ranges::find_if(tasks_, [&](const Queued& queued) {
    if (!queued.task.has_effects) return has_its_inputs(queued.task);
    if (std::ranges::find(held_up, queued.caller) != held_up.end()) return false;
    held_up.push_back(queued.caller);
    return has_its_inputs(queued.task);
  });
}

void TaskQueue::drive(std::unique_lock<std::mutex>& lock, const std::function<void()>& action) noexcept {
  is_driven_ = true;
  driven_queue = this;
  lock.unlock();
  action();
  lock.lock();
  driven_queue = nullptr;
  is_driven_ = false;
  if (returning_ > 0) role_is_free_.notify_all();
}

void TaskQueue::run(Queued queued) {
  Task& task = queued.task;
  running_for_ = queued.caller;
  const Outcome outcome = outcome_of([&] {
    context_.stream.check_usable();
    check_inputs(task);
    task.work(context_, task);
  });
  for (const auto& output : task.outputs) {
    if (outcome) output->memory = {};
    if (output->memory) output->address = output->memory.region().address();
    output->is_made = true;
  }
  std::vector<Event> inputs;
  for (const auto& input : task.inputs) {
    if (input->is_made) inputs.push_back(input->ready);
    --input->queued_uses;
  }
  effects_left_ -= task.has_effects;
  promises_left_ -= task.was_promised;
  if (!outcome) inputs.insert(inputs.end(), task.foreign_inputs.begin(), task.foreign_inputs.end());
  // Nobody has seen a brief task's event yet if its caller runs it, so no callback runs here.
  if (queued.is_in_caller && context_.stream.is_idle()) return task.done.fire(first_error(inputs, outcome, {}));
  context_.stream.when_done([inputs = std::move(inputs), outcome, done = task.done](const Outcome& device_failure) {
    done.fire(first_error(inputs, outcome, device_failure));
  });
  if (++unsubmitted_ == kMaxTasksPerSubmission || task.is_awaited) flush();
}

void TaskQueue::flush() {
  context_.stream.flush();
  unsubmitted_ = 0;
}

// What `wait` queues is a new caller's: its effects must not wait for those of the task that waits for them.
void TaskQueue::step_aside(const std::function<void()>& wait) {
  TaskQueue& queue = *driven_queue;
  Absence absence{queue.running_for_, std::this_thread::get_id()};
  queue.leave(absence);
  this_caller = ++callers_so_far;
  const Outcome outcome = outcome_of(wait);
  // The queue of an abandoned thread may be gone.
  if (absence.state.exchange(Absence::State::kReturning) == Absence::State::kAbandoned) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
  queue.come_back(absence);
  if (outcome) throw *outcome;
}

void TaskQueue::leave(Absence& absence) {
  flush();
  context_.stream.check_usable();
  const std::lock_guard lock(mutex_);
  if (refuses_absences_)
    fail(Code::kCancelled, "the process is exiting, so no call can wait for a host callback or for another device");
  if (threads_.size() == absences_.size() + 1) threads_.emplace_back([this] { serve(); });
  absences_.push_back(&absence);
  driven_queue = nullptr;
  is_driven_ = false;
  if (returning_ > 0) {
    role_is_free_.notify_all();
  } else if (next_task() != tasks_.end()) {
    has_task_.notify_one();
  }
  if (tasks_.size() > kMaxQueuedTasks / 2) has_room_.notify_all();  // What is left may all be other callers'.
}

void TaskQueue::come_back(Absence& absence) {
  std::unique_lock lock(mutex_);
  ++returning_;
  if (refuses_absences_) role_is_free_.notify_all();  // For abandon_waits().
  role_is_free_.wait(lock, [&] { return !is_driven_; });
  --returning_;
  std::erase(absences_, &absence);
  is_driven_ = true;
  driven_queue = this;
  running_for_ = absence.caller;
}

bool await_own_effects(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::vector<Event> effects;
  for_each_open_queue([&](TaskQueue& queue) { effects.push_back(queue.last_own_effect()); });
  return std::ranges::all_of(effects, [&](const Event& effect) { return effect.wait_until(deadline); });
}

void stop_host_transfers() {
  stop_background_jobs();
  for_each_open_queue(&TaskQueue::refuse_stepping_aside);
  const auto deadline = std::chrono::steady_clock::now() + kGraceAtExit;
  for_each_open_queue([&](TaskQueue& queue) { queue.abandon_waits(deadline); });
}

}  // namespace pumice
