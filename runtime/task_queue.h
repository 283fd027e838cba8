// The device's thread: the only one that gives the device work, and that waits for its answers.
//
// That is a role, which one thread holds at a time. A task that must wait for the host or for a peer steps aside:
// it keeps its thread, and another takes the role and runs the tasks that do not depend on it. So a host callback can
// itself use the device. The caller of a brief task may hold the role too.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/storage.h"

namespace pumice {

struct DeviceContext;

struct Task {
  std::vector<std::shared_ptr<Storage>> inputs;
  std::vector<std::shared_ptr<Storage>> outputs;
  std::vector<bool> consumed;  // For each input, whether `work` takes its memory. Empty where it takes none.
  // Tasks of other devices, whose errors are this one's too. They must be about to end once `work` has succeeded.
  std::vector<Event> foreign_inputs;
  // Puts the task on the stream and gives the outputs their memory. It is skipped where an input has failed.
  std::function<void(DeviceContext&, const Task&)> work;
  bool is_awaited = false;  // By another device, so `done` must not wait for later tasks to end.
  // Only such a task may step aside. Those of one caller run one after another, in order.
  bool has_effects = false;
  // It waits for no work of the device's, so where the device is idle its caller runs it and wakes no thread.
  bool is_brief = false;
  bool was_promised = false;  // By TaskQueue::promise_task().
  Event done;                 // Fires with the error of an input, of `work` or of the device.

  const std::shared_ptr<Storage>& add_output() {
    outputs.push_back(std::make_shared<Storage>());
    outputs.back()->ready = done;
    return outputs.back();
  }
};

// Held while queueing tasks on several devices that wait for each other. All queues then have such tasks in one order,
// so the waits form no cycle.
inline std::mutex joint_tasks_mutex;

// A task takes memory only when it runs, and lets go of its buffers as soon as it is on the stream. So a caller that
// runs far ahead holds no more device memory than one that waits for each result.
class TaskQueue {
 public:
  // A way into the queue that may outlive it. Tasks then fail.
  class Door {
   public:
    explicit Door(TaskQueue* queue) : queue_(queue) {}
    void push(Task task);

   private:
    friend class TaskQueue;
    std::recursive_mutex mutex_;  // A task that fails at once runs its callbacks, which may come back.
    TaskQueue* queue_;
  };

  explicit TaskQueue(DeviceContext& context);
  ~TaskQueue();

  void push(Task task);
  // For a task whose outputs others may ask for before it is queued. They wait, and the rest overtake them.
  std::shared_ptr<Door> promise_task();
  // Waits a while if the queue is long and holds tasks of this caller's, except where that would stop the device.
  void wait_for_room();
  // False where every task that is queued now will start in its turn.
  bool may_reorder() const { return effects_left_ > 0 || promises_left_ > 0; }
  // Of the last task with effects that this caller has queued.
  Event last_own_effect();

  // For the `work` of a task with effects. Runs `wait`, during which other tasks may use the device.
  static void step_aside(const std::function<void()>& wait);

  // Fails the tasks that have not run, now and from now on.
  void cancel();
  // Cancels, and waits until the device is idle. Also runs when the process exits, as a driver crashes if its exit
  // handlers run while it is working.
  void close();

  // From now on no task can step aside. The second call leaves behind those that are not back by `deadline`: their
  // threads never return, and their events never fire.
  void refuse_stepping_aside();
  void abandon_waits(std::chrono::steady_clock::time_point deadline);

 private:
  using CallerId = uint64_t;

  struct Queued {
    Task task;
    CallerId caller;
    bool is_in_caller = false;
  };

  // Lives on the stack of the thread that has stepped aside.
  struct Absence {
    enum class State : uint8_t { kAway, kReturning, kAbandoned };
    CallerId caller;
    std::thread::id thread;
    std::atomic<State> state = State::kAway;
  };

  void serve();
  std::deque<Queued>::iterator next_task();
  void drive(std::unique_lock<std::mutex>& lock, const std::function<void()>& action) noexcept;
  bool can_run_in_caller(const Task& task) const;
  void run(Queued queued);
  void flush();
  void leave(Absence& absence);
  void come_back(Absence& absence);

  DeviceContext& context_;
  const std::shared_ptr<Door> door_ = std::make_shared<Door>(this);
  std::atomic<int> promises_left_ = 0;  // Promised tasks that have not run.
  std::atomic<bool> has_begun_closing_ = false;
  std::atomic<int> effects_left_ = 0;  // Tasks with effects that have not ended.

  // These belong to the thread that holds the role.
  CallerId running_for_ = 0;
  int unsubmitted_ = 0;

  std::mutex mutex_;
  std::condition_variable has_task_;
  std::condition_variable has_room_;
  std::condition_variable role_is_free_;
  std::deque<Queued> tasks_;
  std::map<CallerId, Event> last_effects_;
  std::vector<Absence*> absences_;
  int returning_ = 0;  // Threads that wait for the role in order to go on with a task. They come first.
  bool is_driven_ = false;
  bool refuses_absences_ = false;
  bool closed_ = false;
  std::list<std::thread> threads_;  // Always more than the absences.
};

// Waits for the tasks with effects that this thread has queued, on every device. Tells whether they have all ended.
bool await_own_effects(std::chrono::milliseconds limit);

// For a process that is about to exit. Calls fail at their next host transfer, and one that is still in a callback
// after a short while is left behind. Background jobs stop too.
void stop_host_transfers();

}  // namespace pumice
