#include "runtime/hosts/network.h"

#include "runtime/event.h"
#include "runtime/system.h"

namespace pumice {

std::shared_ptr<Network> open_network() {
  void* shim = nullptr;
  if (const Outcome missing =
          outcome_of([&] { shim = open_library(own_library_path().replace_filename("libpumice_gloo.so")); })) {
    fail(Code::kUnavailable, "{}. Install Gloo (libgloo-dev on Debian and Ubuntu), and then install Pumice again",
         missing->what());
  }
  const auto open = reinterpret_cast<decltype(&pumice_open_network)>(find_symbol(shim, "pumice_open_network"));
  if (!open) fail(Code::kUnavailable, "libpumice_gloo.so is of another version. Install Pumice again");
  std::shared_ptr<Network> network;
  const std::string name(environment("GLOO_SOCKET_IFNAME"));
  if (const Outcome refused = outcome_of([&] { network.reset(open(name.c_str())); })) {
    fail(Code::kUnavailable, "{}. Set GLOO_SOCKET_IFNAME to the network interface that reaches the other processes",
         refused->what());
  }
  return network;
}

}  // namespace pumice
