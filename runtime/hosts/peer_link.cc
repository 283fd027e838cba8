#include "runtime/hosts/peer_link.h"

#include <thread>

namespace pumice {

PeerLink::PeerLink(int process, int peer, Listener listener)
    : process_(process), peer_(peer), listener_(std::move(listener)) {}

void PeerLink::start(std::shared_ptr<Network> network, const Store& store) {
  const Store own = store.under(fmt::format("{}-{}", std::min(process_, peer_), std::max(process_, peer_)));
  std::thread([this, self = shared_from_this(), network = std::move(network), own, timeout = peer_timeout()] {
    run_until_lost([&] {
      connect(*network, own, timeout);
      std::thread([this, self] { run_until_lost([&] { receive_all(); }); }).detach();
      send_all();
    });
  }).detach();
}

// It waits for the peer without end. Each call has its own timeout, and one that ran out must not spoil the next.
void PeerLink::connect(Network& network, const Store& store, std::chrono::milliseconds timeout) {
  const auto put = [&](const std::string& key, const std::string& value) { store.put(key, value, timeout); };
  const auto get = [&](const std::string& key) {
    while (true) {
      if (auto value = store.get(key, std::chrono::seconds(1))) return *value;
    }
  };
  std::unique_ptr<Wire> wire = network.connect(process_ > peer_, {put, get}, timeout);
  const std::lock_guard lock(mutex_);
  wire_ = std::move(wire);
}

void PeerLink::send(Packet packet) {
  const std::lock_guard lock(mutex_);
  if (is_over_) return;
  outbox_.push_back(std::move(packet));
  changed_.notify_all();
}

void PeerLink::send_all() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_over_ || !outbox_.empty(); });
    if (is_over_) return;
    const Packet packet = std::move(outbox_.front());
    outbox_.pop_front();
    lock.unlock();
    send_packet(*wire_, packet);
    if (packet.kind == Packet::Kind::kFarewell) fail(Code::kCancelled, "this client has been destroyed");
  }
}

void PeerLink::receive_all() {
  while (true) {
    Packet packet = receive_packet(*wire_);
    if (packet.kind == Packet::Kind::kFarewell) fail(Code::kUnavailable, "it has shut down");
    listener_.receive(std::move(packet));
  }
}

void PeerLink::run_until_lost(const std::function<void()>& loop) {
  const Outcome failure = outcome_of(loop);
  std::unique_lock lock(mutex_);
  if (wire_) wire_->cut();
  if (std::exchange(is_over_, true)) return;
  outbox_.clear();
  changed_.notify_all();
  lock.unlock();
  listener_.lose({Code::kUnavailable, fmt::format("the connection to process {} is lost: {}", peer_, failure->what())});
}

void PeerLink::start_closing() { send({.kind = Packet::Kind::kFarewell}); }

void PeerLink::finish_closing(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return is_over_; });
  is_over_ = true;
  changed_.notify_all();
  if (wire_) wire_->cut();
}

}  // namespace pumice
