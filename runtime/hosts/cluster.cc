#include "runtime/hosts/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "runtime/digest.h"
#include "runtime/hosts/clique.h"
#include "runtime/hosts/network.h"
#include "runtime/hosts/switchboard.h"

namespace pumice {

Cluster::Cluster(const Rendezvous& rendezvous, std::span<const std::shared_ptr<Executor>> executors)
    : process_(rendezvous.process), store_(rendezvous.store) {
  Listing own;
  for (const auto& executor : executors) {
    const Fabric* fabric = executor->fabric();
    own.devices.push_back({executor->info().name, fabric ? fabric->card() : ""});
  }
  std::shared_ptr<Network> network;
  if (const Outcome problem = outcome_of([&] { network = open_network(); })) own.network_problem = problem->what();
  publish_listing(store_, process_, own);

  std::vector<int> owners;
  for (int process = 0; const Listing& listing : read_listings(store_, rendezvous.processes)) {
    for (size_t k = 0; k < listing.devices.size(); ++k) {
      if (process == process_) executors_[std::ssize(members_)] = executors[k];
      members_.push_back({process, listing.devices[k]});
      owners.push_back(process);
    }
    network_problems_.push_back(listing.network_problem);
    ++process;
  }
  switchboard_ = std::make_shared<Switchboard>(process_, std::move(owners), std::move(network), store_.under("gloo"));
}

Cluster::~Cluster() {
  store_.close();
  switchboard_->close();
}

void Cluster::decline(const Rendezvous& rendezvous, const Error& why) {
  publish_listing(rendezvous.store, rendezvous.process, {.device_problem = why.what()});
}

void Cluster::extend(const std::shared_ptr<Meeting>& meeting, const Dims& devices) {
  if (std::ranges::all_of(devices, [&](int64_t id) { return executors_.contains(id); })) return;
  if (have_a_fabric(devices)) return meeting->carry_by(clique_of(devices)->next_call(devices));
  for (int64_t id : devices) {
    const int process = members_[id].process;
    if (network_problems_[process].empty()) continue;
    fail(Code::kUnavailable, "a call across processes needs Gloo, which process {} cannot use: {}", process,
         network_problems_[process]);
  }
  switchboard_->attach(meeting, devices);
}

// NCCL refuses two devices on one card.
bool Cluster::have_a_fabric(const Dims& devices) const {
  std::set<std::string_view> cards;
  for (int64_t id : devices) cards.insert(members_[id].device.card);
  return cards.size() == devices.size() && !cards.contains("");
}

std::shared_ptr<Clique> Cluster::clique_of(Dims devices) {
  std::ranges::sort(devices);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Clique>& clique = cliques_[devices];
  if (clique) return clique;
  const Store store = store_.under("fabric/" + digest(fmt::format("{}", fmt::join(devices, ","))));
  return clique = std::make_shared<Clique>(devices, executors_, store);
}

}  // namespace pumice
