// Times one call, on the device's thread. Its memory does not grow with the steps that the call takes.
#pragma once

#include <deque>
#include <unordered_map>

#include "runtime/executor.h"
#include "runtime/profile/request.h"
#include "runtime/program.h"

namespace pumice {

struct DeviceContext;

// Only the time within recordings and that of reading predicates and of host transfers counts, so a host that falls
// behind changes no counter.
class Profiler {
 public:
  Profiler(DeviceContext& context, const Plan& plan, const ProfileRequest& request, const Region& tallies);

  // The segment holds no Branch.
  void replay(Segment& segment, DeviceAddress table);
  // Waits for all that came before, and charges the time of `action` to a conditional, a loop or a transfer.
  void time_on_host(const Thunk& thunk, const std::function<void()>& action);
  // For a branch that the host has taken, and for each round of a loop that the host decides.
  void enter(const Thunk& computation) { ++entries_[&computation]; }
  // Waits for the call's end, and tells the listeners.
  void finish();

 private:
  struct Replay {
    const Segment* segment;
    Ticket ticket;
    int64_t submitted_at;
  };

  std::vector<int64_t> read_tallies();
  void read_oldest();
  void read_all();
  void count_executions(const Thunk& thunk, int64_t count);

  DeviceContext& context_;
  const Plan& plan_;
  const ProfileRequest& request_;
  std::deque<Replay> unread_;            // No two are of one segment.
  std::vector<double> own_nanoseconds_;  // By slot, without what is nested in it.
  std::unordered_map<const Thunk*, int64_t> entries_;
  const Region tallies_;
  const std::vector<int64_t> first_tallies_;
  std::unordered_map<int, int64_t> tallied_;  // By slot, for this call.
  CallProfile profile_;
};

}  // namespace pumice
