#include "runtime/group/meeting.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "runtime/group/remote.h"
#include "runtime/system.h"

namespace pumice {
namespace {

constexpr double kDefaultTimeoutSeconds = 300;
constexpr double kLongestTimeoutSeconds = 1e8;

std::string describe_rounds(const Dims& rounds) {
  return rounds.empty() ? "before its loop" : fmt::format("in round {}", fmt::join(rounds, "."));
}

}  // namespace

std::chrono::milliseconds peer_timeout() {
  const std::string_view text = environment("PUMICE_PEER_TIMEOUT");
  double seconds = kDefaultTimeoutSeconds;
  const char* end = std::from_chars(text.begin(), text.end(), seconds).ptr;
  if (end != text.end() || !(seconds > 0 && seconds <= kLongestTimeoutSeconds)) {
    fail(Code::kInvalidArgument,
         "PUMICE_PEER_TIMEOUT is \"{}\", but must be a number of seconds above 0 and up to {:.0f}", text,
         kLongestTimeoutSeconds);
  }
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

Meeting::Meeting() = default;
Meeting::~Meeting() = default;

int Meeting::join(std::string name) {
  const Lock lock(mutex_);
  members_.emplace_back().name = std::move(name);
  return static_cast<int>(members_.size()) - 1;
}

void Meeting::seal(const std::vector<ChannelPath>& channels) {
  const Lock lock(mutex_);
  for (const ChannelPath& path : channels) channels_[path.route.line] = path;
  is_sealed_ = true;
  wake_all();
}

void Meeting::fail_all(const Error& error) {
  const Lock lock(mutex_);
  note_failure(error);
}

void Meeting::leave(int member, const Outcome& outcome) {
  const Lock lock(mutex_);
  members_[member].has_ended = true;
  if (outcome) note_failure({outcome->code(), fmt::format("{} failed: {}", members_[member].name, outcome->what())});
  if (relay_ && !is_remote(member)) relay_->end(member);
  wake_all();
}

void Meeting::post(const Route& route, Message message) {
  const Lock lock(mutex_);
  Mailbox& mailbox = mailboxes_[route];
  ++mailbox.unclaimed;
  if (is_remote(route.to)) return relay_->post(route, message);
  mailbox.messages.push_back(std::move(message));
  if (const Wait* wait = members_[route.to].wait; wait && (wait->is_over() || is_remote(route.from)))
    members_[route.to].woken.notify_one();
}

void Meeting::claim(const Route& route) {
  const Lock lock(mutex_);
  --mailboxes_[route].unclaimed;
  if (is_remote(route.from)) return relay_->claim(route);
  if (const Wait* wait = members_[route.from].wait; wait && wait->is_over()) members_[route.from].woken.notify_one();
}

ChannelPath Meeting::path_of(int64_t channel) const {
  const Lock lock(mutex_);
  return channels_.at(channel);
}

void Meeting::relay_through(std::unique_ptr<Relay> relay) { relay_ = std::move(relay); }

void Meeting::carry_by(std::unique_ptr<Carrier> carrier) { carrier_ = std::move(carrier); }

void Meeting::lose(int member, const Error& why) {
  const Lock lock(mutex_);
  members_[member].loss = why;
  wake_all();
}

const std::string& Meeting::name_of(int member) const {
  const Lock lock(mutex_);
  return members_[member].name;
}

void Meeting::await_seal(int member) {
  Lock lock(mutex_);
  await(lock, member, {.what = "the other stages of its group to be called", .is_over = [&] { return is_sealed_; }});
}

Message Meeting::take(const Route& route, const Dims& rounds, std::string_view what) {
  Lock lock(mutex_);
  std::deque<Message>& messages = mailboxes_[route].messages;
  await(lock, route.to, {route.from, what, [&] { return !messages.empty(); }});
  Message message = std::move(messages.front());
  messages.pop_front();
  if (message.rounds != rounds) {
    give_up(Code::kFailedPrecondition,
            fmt::format("{}: {} sent {} what {} receives {}. Their loops or conditionals disagree", what,
                        members_[route.from].name, describe_rounds(message.rounds), members_[route.to].name,
                        describe_rounds(rounds)));
  }
  lock.unlock();
  if (const Outcome& failure = message.ready.wait()) {
    lock.lock();
    give_up(failure->code(), fmt::format("{} failed: {}", members_[route.from].name, failure->what()));
  }
  return message;
}

void Meeting::await_room(const Route& route, std::string_view what) {
  Lock lock(mutex_);
  const Mailbox& mailbox = mailboxes_[route];
  // Nothing else would keep this process from running any number of calls ahead of another, and filling its memory.
  const int64_t room = is_remote(route.to) ? 0 : 1;
  await(lock, route.from, {route.to, what, [&] { return mailbox.unclaimed <= room; }});
}

void Meeting::await_everyone(int member) {
  Lock lock(mutex_);
  members_[member].has_ended = true;
  wake_all();
  const auto have_all_ended = [&] { return std::ranges::all_of(members_, &Member::has_ended); };
  await(lock, member, {.what = "the other stages of its group to end", .is_over = have_all_ended});
  for (const auto& [route, mailbox] : mailboxes_) {
    if (mailbox.messages.empty()) continue;
    give_up(Code::kFailedPrecondition,
            fmt::format("channel {}: {} ended without receiving all that {} sent. Their loops or conditionals disagree",
                        route.line, members_[route.to].name, members_[route.from].name));
  }
}

void Meeting::await(Lock& lock, int member, const Wait& wait) {
  Member& self = members_[member];
  const auto deadline = std::chrono::steady_clock::now() + timeout_;
  self.wait = &wait;
  const Outcome outcome = outcome_of([&] {
    while (!failure_ && !wait.is_over()) {
      check_can_end(member);
      if (std::chrono::steady_clock::now() >= deadline) {
        give_up(Code::kDeadlineExceeded,
                fmt::format("{}, and gives up after {} s. PUMICE_PEER_TIMEOUT sets that time", describe_wait(member),
                            std::chrono::duration<double>(timeout_).count()));
      }
      self.woken.wait_until(lock, deadline);
    }
  });
  self.wait = nullptr;
  if (failure_) throw *failure_;
  if (outcome) throw *outcome;
}

// Of the members in a cycle, the last to start waiting finds it.
void Meeting::check_can_end(int member) {
  const int peer = members_[member].wait->peer;
  if (peer < 0) return;
  if (members_[peer].has_ended) {
    give_up(Code::kFailedPrecondition,
            fmt::format("{}, which has ended. Their loops or conditionals disagree", describe_wait(member)));
  }
  if (is_remote(peer)) return check_remote_peer(member, peer);
  std::vector<int> chain = {member};
  for (int next = peer; next != member; next = members_[next].wait->peer) {
    const Wait* wait = members_[next].wait;
    if (!wait || wait->peer < 0 || wait->is_over() || chain.size() == members_.size()) return;
    chain.push_back(next);
  }
  std::string waits;
  for (int waiting : chain) waits += describe_wait(waiting) + ". ";
  give_up(Code::kFailedPrecondition, fmt::format("deadlock: {}Their loops or conditionals disagree", waits));
}

// A member claims all of an exchange's messages before it waits, and a remote one waits until its own are claimed.
void Meeting::check_remote_peer(int member, int peer) {
  if (const Outcome& loss = members_[peer].loss)
    give_up(loss->code(), fmt::format("{}, but {}", describe_wait(member), loss->what()));
  for (const auto& [route, mailbox] : mailboxes_) {
    if (route.from != peer || route.to != member || mailbox.unclaimed <= 0) continue;
    give_up(Code::kFailedPrecondition,
            fmt::format("deadlock: {}, which is at another transfer. Their loops or conditionals disagree",
                        describe_wait(member)));
  }
}

bool Meeting::is_remote(int member) const { return relay_ && relay_->is_remote(member); }

std::string Meeting::describe_wait(int member) const {
  const Member& self = members_[member];
  if (self.wait->peer < 0) return fmt::format("{} waits for {}", self.name, self.wait->what);
  return fmt::format("{}: {} waits for {}", self.wait->what, self.name, members_[self.wait->peer].name);
}

void Meeting::give_up(Code code, const std::string& message) {
  note_failure({code, message});
  throw Error(code, message);
}

void Meeting::note_failure(const Error& error) {
  if (failure_) return;
  failure_ = error;
  // Also one that came from another process, so that no third hears of a member's end before it hears why.
  if (relay_) relay_->fail(error);
  if (carrier_) carrier_->fail(error);
  wake_all();
}

void Meeting::wake_all() {
  for (Member& member : members_) member.woken.notify_one();
}

}  // namespace pumice
