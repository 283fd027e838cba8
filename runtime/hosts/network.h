// Finds Gloo at run time.
#pragma once

#include "runtime/hosts/wire.h"

namespace pumice {

// On the interface that GLOO_SOCKET_IFNAME names. Throws kUnavailable, with what to do about it.
std::shared_ptr<Network> open_network();

}  // namespace pumice
