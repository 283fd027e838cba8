// The packets to and from one other process, in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "runtime/hosts/packet.h"
#include "runtime/hosts/store.h"

namespace pumice {

// Its two threads own it and are never joined: they may be inside the store or Gloo, waiting for a process that has
// stopped. Safe on any thread.
class PeerLink : public std::enable_shared_from_this<PeerLink> {
 public:
  // They run on the link's threads, with no lock held. Once a link is lost it stays so.
  struct Listener {
    std::function<void(Packet)> receive;
    std::function<void(const Error&)> lose;
  };

  PeerLink(int process, int peer, Listener listener);

  // Connects in the background, whenever the peer does too.
  void start(std::shared_ptr<Network> network, const Store& store);
  void send(Packet packet);  // Never waits.

  // The first sends a farewell after what is queued. The second waits for that to arrive, and cuts the wire.
  void start_closing();
  void finish_closing(std::chrono::steady_clock::time_point deadline);

 private:
  void connect(Network& network, const Store& store, std::chrono::milliseconds timeout);
  void send_all();
  void receive_all();
  void run_until_lost(const std::function<void()>& loop);

  const int process_, peer_;
  const Listener listener_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<Wire> wire_;  // Set once.
  std::deque<Packet> outbox_;
  bool is_over_ = false;
};

}  // namespace pumice
