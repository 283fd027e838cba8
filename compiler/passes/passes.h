// The passes that rewrite a module before fusion.
#pragma once

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

// Inlines calls and simplifies, whatever the device. No result changes by as much as a bit, but
// for the order in which a cumulative reduce_window combines its elements.
// Without `fully`, it does only what the later passes rely on.
void optimize(Module& module, bool fully = true);

// Replaces the ops that have no kernel of their own, scatter and bitcast_convert between widths,
// with ops that have. The module has been through optimize.
void lower(Module& module, const DeviceInfo& device);

}  // namespace pumice
