// The exchanges of one set of cards in several processes, over their fabric.
#pragma once

#include <map>
#include <mutex>

#include "runtime/group/remote.h"
#include "runtime/hosts/fabric.h"
#include "runtime/hosts/store.h"

namespace pumice {

// Transfers meet by their order alone, which a failed call upsets. So the first failure is that of all later calls.
class Clique : public std::enable_shared_from_this<Clique> {
 public:
  // `devices` are sorted ids. `executors` has those of this process among them, by id.
  Clique(Dims devices, const std::map<int64_t, std::shared_ptr<Executor>>& executors, Store store);

  // For the next call, whose members are these devices in any order.
  std::unique_ptr<Carrier> next_call(const Dims& members);

 private:
  class Call;
  class Patience;

  struct Seat {
    std::shared_ptr<Executor> executor;
    std::mutex mutex;
    std::unique_ptr<Communicator> communicator;
    std::atomic<bool> has_joined = false;
  };

  void join(int rank);
  void fail(const Error& error);
  void check_unfailed();
  void ask_for_failures();

  const Dims devices_;
  const Store store_;
  std::map<int, Seat> seats_;  // By rank.
  std::atomic<int64_t> calls_so_far_ = 0;
  std::mutex mutex_;
  Outcome failure_;
};

}  // namespace pumice
