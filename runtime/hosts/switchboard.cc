#include "runtime/hosts/switchboard.h"

#include <set>

#include "runtime/group/remote.h"

namespace pumice {
namespace {

constexpr std::chrono::seconds kTimeForFarewells(2);

class LinkRelay : public Relay {
 public:
  // `links` has one for each member, which is null where that is in this process.
  LinkRelay(CallId call, std::vector<std::shared_ptr<PeerLink>> links)
      : call_(std::move(call)), links_(std::move(links)) {}

  bool is_remote(int member) const override { return links_[member] != nullptr; }

  // A device's events fire in order, so its messages and its end stay in order too.
  void post(const Route& route, const Message& message) override {
    const Packet packet{Packet::Kind::kMessage, call_, route, message.rounds, message.bytes, message.size};
    message.ready.on_ready([link = links_[route.to], packet](const Outcome& failure) {
      if (!failure) link->send(packet);
    });
  }

  void claim(const Route& route) override { links_[route.from]->send({Packet::Kind::kClaim, call_, route}); }
  void end(int member) override { tell_all({Packet::Kind::kEnd, call_, {.from = member}}); }
  void fail(const Error& error) override {
    tell_all({.kind = Packet::Kind::kFailure, .call = call_, .failure = error});
  }

 private:
  void tell_all(const Packet& packet) const {
    for (const auto& link : std::set(links_.begin(), links_.end())) {
      if (link) link->send(packet);
    }
  }

  const CallId call_;
  const std::vector<std::shared_ptr<PeerLink>> links_;
};

void deliver(const Packet& packet, Meeting& meeting) {
  if (packet.failure) return meeting.fail_all(*packet.failure);
  if (packet.kind == Packet::Kind::kClaim) return meeting.claim(packet.route);
  if (packet.kind == Packet::Kind::kEnd) return meeting.leave(packet.route.from, {});
  meeting.post(packet.route, {packet.bytes, packet.size, packet.rounds, Event::fired()});
}

}  // namespace

Switchboard::Switchboard(int process, std::vector<int> owners, std::shared_ptr<Network> network, Store store)
    : process_(process), owners_(std::move(owners)), network_(std::move(network)), store_(std::move(store)) {}

void Switchboard::attach(const std::shared_ptr<Meeting>& meeting, const Dims& devices) {
  const std::lock_guard lock(mutex_);
  const CallId call{devices, calls_so_far_[devices]++};
  std::vector<std::shared_ptr<PeerLink>> links;
  for (int64_t device : devices) links.push_back(owners_[device] == process_ ? nullptr : link_to(owners_[device]));
  meeting->relay_through(std::make_unique<LinkRelay>(call, std::move(links)));

  std::erase_if(meetings_, [](const auto& entry) { return entry.second.expired(); });
  meetings_[call] = meeting;
  if (const auto early = early_.extract(call)) {
    for (const Packet& packet : early.mapped()) deliver(packet, *meeting);
  }
  tell_of_losses(*meeting, devices);
}

std::shared_ptr<PeerLink> Switchboard::link_to(int peer) {
  if (const auto found = links_.find(peer); found != links_.end()) return found->second;
  const auto receive = [weak = weak_from_this()](Packet packet) {
    if (const auto self = weak.lock()) self->receive(std::move(packet));
  };
  const auto lose = [weak = weak_from_this(), peer](const Error& error) {
    if (const auto self = weak.lock()) self->lose(peer, error);
  };
  const auto link = std::make_shared<PeerLink>(process_, peer, PeerLink::Listener{receive, lose});
  link->start(network_, store_);
  return links_[peer] = link;
}

void Switchboard::receive(Packet packet) {
  const std::lock_guard lock(mutex_);
  if (packet.call.number >= calls_so_far_[packet.call.devices]) return early_[packet.call].push_back(std::move(packet));
  const auto found = meetings_.find(packet.call);
  if (found == meetings_.end()) return;
  if (const auto meeting = found->second.lock()) deliver(packet, *meeting);
}

void Switchboard::lose(int peer, const Error& error) {
  const std::lock_guard lock(mutex_);
  losses_.emplace(peer, error);
  for (const auto& [call, weak] : meetings_) {
    if (const auto meeting = weak.lock()) tell_of_losses(*meeting, call.devices);
  }
}

void Switchboard::tell_of_losses(Meeting& meeting, const Dims& devices) const {
  for (int member = 0; member < std::ssize(devices); ++member) {
    if (const auto loss = losses_.find(owners_[devices[member]]); loss != losses_.end())
      meeting.lose(member, loss->second);
  }
}

void Switchboard::close() {
  std::unique_lock lock(mutex_);
  const auto links = links_;
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + kTimeForFarewells;
  for (const auto& [peer, link] : links) link->start_closing();
  for (const auto& [peer, link] : links) link->finish_closing(deadline);
}

}  // namespace pumice
