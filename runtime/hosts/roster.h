// What the processes tell each other of themselves when their clients are made.
#pragma once

#include <vector>

#include "runtime/hosts/store.h"

namespace pumice {

struct ListedDevice {
  std::string kind;  // The product's name.
  std::string card;  // Its UUID, where it has a fabric. Else empty.
};

struct Listing {
  std::vector<ListedDevice> devices;
  std::string device_problem;   // Why there are none.
  std::string network_problem;  // Why it has no Gloo.
};

void publish_listing(const Store& store, int process, const Listing& listing);

// By process. Throws where one has no device, is of another version, or has published nothing within peer_timeout().
std::vector<Listing> read_listings(const Store& store, int processes);

}  // namespace pumice
