// PJRT's send and recv callbacks.
#pragma once

#include <memory>

#include "plugin_api/include/pumice_pjrt.h"
#include "runtime/host_channels.h"

namespace pumice::plugin {

// Null where the call has no callbacks. `device` counts the call's lists. The result does not point into `options`.
std::shared_ptr<const HostChannels> host_channels(const PJRT_ExecuteOptions* options, size_t device);

}  // namespace pumice::plugin
