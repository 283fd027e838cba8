// The calls that run together on several devices, and the messages between them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "runtime/event.h"
#include "runtime/host_array.h"

namespace pumice {

class Bridge;
class Parcel;
class Carrier;  // runtime/group/remote.h
class Relay;

// Its messages arrive in order.
struct Route {
  int from = 0;
  int to = 0;
  int64_t line = 0;  // A channel, or the number of an exchange.
  auto operator<=>(const Route&) const = default;
};

struct ChannelPath {
  Route route;
  std::shared_ptr<Bridge> bridge;  // Null where the two devices share no memory.
};

struct Message {
  HostBytes bytes;
  int64_t size = 0;
  Dims rounds;  // Of each loop around the sender, the outermost first. The receiver must be in the same.
  Event ready;  // Fires when `bytes` are there, which waits for nothing but the sender's device.
  std::shared_ptr<Parcel> parcel;  // In place of `bytes`, on a bridge.
};

// PUMICE_PEER_TIMEOUT: how long one device waits for another.
std::chrono::milliseconds peer_timeout();

// Safe on any thread. Once one member fails, every wait throws its error. A wait also fails the meeting as soon as it
// cannot end, because the peer has ended or waits for this member in turn, and else after peer_timeout().
// `what` names a transfer in messages, as in "channel 3".
class Meeting {
 public:
  Meeting();
  ~Meeting();

  // Gives the member's number, from 0.
  int join(std::string name);
  // Lets the members of a module group start, once all have joined.
  void seal(const std::vector<ChannelPath>& channels);
  void fail_all(const Error& error);
  // For the end of a member's call, however it ended.
  void leave(int member, const Outcome& outcome);

  void post(const Route& route, Message message);
  // The receiver has reached the next message's recv. That makes room for the one after.
  void claim(const Route& route);
  ChannelPath path_of(int64_t channel) const;  // After await_seal().

  // Where some members are in other processes, one of these follows the joining. What those members do then arrives
  // through post(), claim(), leave() and fail_all(). Such a meeting has no channels.
  void relay_through(std::unique_ptr<Relay> relay);
  void carry_by(std::unique_ptr<Carrier> carrier);
  Carrier* carrier() const { return carrier_.get(); }
  void lose(int member, const Error& why);  // Nothing more will arrive from it.
  const std::string& name_of(int member) const;

  // These wait.
  void await_seal(int member);
  Message take(const Route& route, const Dims& rounds, std::string_view what);
  void await_room(const Route& route, std::string_view what);  // Until all but the last message are claimed.
  void await_everyone(int member);  // Until all have done their transfers. Throws where a message was never received.

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Wait {
    int peer = -1;  // -1 where it is not for one member.
    std::string_view what;
    std::function<bool()> is_over;
  };

  struct Member {
    std::string name;
    bool has_ended = false;
    Outcome loss;
    const Wait* wait = nullptr;
    std::condition_variable woken;
  };

  struct Mailbox {
    std::deque<Message> messages;
    int64_t unclaimed = 0;  // Negative where the receiver is ahead.
  };

  void await(Lock& lock, int member, const Wait& wait);
  void check_can_end(int member);
  void check_remote_peer(int member, int peer);
  bool is_remote(int member) const;
  std::string describe_wait(int member) const;
  [[noreturn]] void give_up(Code code, const std::string& message);
  void note_failure(const Error& error);
  void wake_all();

  const std::chrono::milliseconds timeout_ = peer_timeout();
  mutable std::mutex mutex_;
  std::deque<Member> members_;
  std::map<Route, Mailbox> mailboxes_;
  std::map<int64_t, ChannelPath> channels_;
  bool is_sealed_ = false;
  Outcome failure_;
  std::unique_ptr<Relay> relay_;
  std::unique_ptr<Carrier> carrier_;
};

}  // namespace pumice
