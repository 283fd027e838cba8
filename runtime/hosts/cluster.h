// The processes that share one client's devices, as one of them sees it.
#pragma once

#include <map>
#include <mutex>

#include "runtime/executor.h"
#include "runtime/group/meeting.h"
#include "runtime/hosts/roster.h"

namespace pumice {

class Clique;
class Switchboard;

struct Rendezvous {
  Store store;
  int process = 0;
  int processes = 1;
};

// Safe on any thread.
class Cluster {
 public:
  struct Member {
    int process = 0;
    ListedDevice device;
  };

  // Waits for every process to list its devices. `executors` are those of this one.
  Cluster(const Rendezvous& rendezvous, std::span<const std::shared_ptr<Executor>> executors);
  ~Cluster();

  // For a process that has no device, so that the others need not wait for it.
  static void decline(const Rendezvous& rendezvous, const Error& why);

  const std::vector<Member>& members() const { return members_; }  // By id: those of process 0, then of 1, and so on.

  // Makes the meeting of the next call on these devices reach those of other processes. They have joined it in this
  // order. Each of their processes must make its calls on them in the same order.
  void extend(const std::shared_ptr<Meeting>& meeting, const Dims& devices);

 private:
  bool have_a_fabric(const Dims& devices) const;
  std::shared_ptr<Clique> clique_of(Dims devices);

  const int process_;
  const Store store_;
  std::vector<Member> members_;
  std::vector<std::string> network_problems_;  // By process.
  std::map<int64_t, std::shared_ptr<Executor>> executors_;
  std::shared_ptr<Switchboard> switchboard_;
  std::mutex mutex_;
  std::map<Dims, std::shared_ptr<Clique>> cliques_;
};

}  // namespace pumice
