// Joins each meeting of this process to its counterparts in the others, over Gloo.
#pragma once

#include <map>
#include <mutex>

#include "runtime/hosts/peer_link.h"

namespace pumice {

// Safe on any thread.
class Switchboard : public std::enable_shared_from_this<Switchboard> {
 public:
  // `owners` has the process of each device, by id.
  Switchboard(int process, std::vector<int> owners, std::shared_ptr<Network> network, Store store);

  // For the next call on these devices, which have joined the meeting in this order.
  void attach(const std::shared_ptr<Meeting>& meeting, const Dims& devices);
  // Gives what is still queued a short while to arrive.
  void close();

 private:
  std::shared_ptr<PeerLink> link_to(int peer);
  void receive(Packet packet);
  void lose(int peer, const Error& error);
  void tell_of_losses(Meeting& meeting, const Dims& devices) const;

  const int process_;
  const std::vector<int> owners_;
  const std::shared_ptr<Network> network_;
  const Store store_;

  std::mutex mutex_;
  std::map<int, std::shared_ptr<PeerLink>> links_;
  std::map<int, Error> losses_;
  std::map<Dims, int64_t> calls_so_far_;
  std::map<CallId, std::weak_ptr<Meeting>> meetings_;
  std::map<CallId, std::vector<Packet>> early_;  // For calls that this process has yet to make.
};

}  // namespace pumice
