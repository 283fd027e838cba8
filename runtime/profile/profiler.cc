#include "runtime/profile/profiler.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "runtime/device_context.h"
#include "runtime/event.h"

namespace pumice {
namespace {

int64_t now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

double without_timestamp(double duration, const TimestampCost& cost) {
  return std::max({duration - cost.added_to_launch, std::min(duration, cost.shortest_launch), 1.0});
}

}  // namespace

// With the stream empty, the host's clock tells when the first recording starts.
Profiler::Profiler(DeviceContext& context, const Plan& plan, const ProfileRequest& request, const Region& tallies)
    : context_(context),
      plan_(plan),
      request_(request),
      own_nanoseconds_(plan.slots.size()),
      tallies_(tallies),
      first_tallies_(read_tallies()) {
  context_.stream.synchronize();
  profile_.span.start = profile_.span.end = now();
}

// Timestamps are read only when they must be, so that the host runs as far ahead as in any other call.
void Profiler::replay(Segment& segment, DeviceAddress table) {
  if (!segment.recording) segment.recording = context_.executor.record_timed(segment.commands, table);
  while (std::ranges::count(unread_, &segment, &Replay::segment) > 0) read_oldest();
  const int64_t submitted_at = now();
  context_.stream.replay(*segment.recording, segment.cost);
  unread_.push_back({&segment, context_.stream.open_ticket(), submitted_at});
  if (unread_.size() == 1) context_.stream.flush();  // The device is idle.
}

void Profiler::time_on_host(const Thunk& thunk, const std::function<void()>& action) {
  read_all();
  const auto start = std::chrono::steady_clock::now();
  action();
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  own_nanoseconds_.at(thunk.slot) += taken.count();
}

std::vector<int64_t> Profiler::read_tallies() {
  std::vector<int64_t> counts(plan_.tallied_slots.size());
  if (!counts.empty()) context_.transfers.read_now(tallies_, reinterpret_cast<uint8_t*>(counts.data()));
  return counts;
}

void Profiler::read_oldest() {
  const Replay replay = unread_.front();
  unread_.pop_front();
  context_.stream.flush();
  context_.stream.wait(replay.ticket);
  const std::vector<double> durations = context_.executor.read_durations(*replay.segment->recording);
  int64_t& clock = profile_.span.end = std::max(profile_.span.end, replay.submitted_at);
  for (size_t i = 0; i < durations.size(); ++i) {
    const int slot = replay.segment->commands[i].slot;
    own_nanoseconds_.at(slot) += without_timestamp(durations[i], request_.timestamp_cost);
    const int64_t start = std::exchange(clock, clock + std::llround(durations[i]));
    if (profile_.launch_count++ < request_.max_launches) profile_.launches.push_back({slot, {start, clock}});
  }
}

void Profiler::read_all() {
  while (!unread_.empty()) read_oldest();
}

// Fills in the computations. `count` is how often `thunk` ran.
void Profiler::count_executions(const Thunk& thunk, int64_t count) {
  if (thunk.slot >= 0) profile_.counters.executions[thunk.slot] = count;
  if (const auto* loop = std::get_if<WhileThunk>(&thunk.step)) {
    int64_t rounds = loop->is_one_kernel() ? tallied_[loop->body().slot] : entries_[&loop->body()];
    if (loop->trip_count) rounds = count * std::max<int64_t>(*loop->trip_count, 0);
    count_executions(loop->condition(), loop->trip_count ? 0 : rounds + count);
    count_executions(loop->body(), rounds);
  } else if (const std::vector<Thunk>* nested = nested_thunks(thunk)) {
    const bool chooses = std::holds_alternative<ConditionalThunk>(thunk.step);
    for (const Thunk& child : *nested) count_executions(child, chooses ? entries_[&child] : count);
  }
}

void Profiler::finish() {
  read_all();
  const size_t count = plan_.slots.size();
  Counters& counters = profile_.counters = {1, std::vector<int64_t>(count), std::vector<int64_t>(count)};
  const std::vector<int64_t> tallies = read_tallies();
  for (size_t k = 0; k < tallies.size(); ++k) {
    if (const int slot = plan_.tallied_slots[k]; slot >= 0)
      counters.executions[slot] = tallied_[slot] = tallies[k] - first_tallies_[k];
  }
  count_executions(plan_.root, 1);
  for (size_t index = 0; index < count; ++index) {
    const Slot& slot = plan_.slots[index];
    if (slot.category != "computation") counters.executions[index] = counters.executions[slot.parent];
  }
  for (size_t index = 0; index < count; ++index) {
    const int64_t own = std::llround(own_nanoseconds_[index]);
    for (int outer = static_cast<int>(index); own > 0 && outer >= 0; outer = plan_.slots[outer].parent) {
      if (counters.executions[outer] > 0) counters.nanoseconds[outer] += own;  // A loop kernel may have taken no round.
    }
  }
  for (const ProfileListener& listener : request_.listeners) listener(profile_);
}

}  // namespace pumice
