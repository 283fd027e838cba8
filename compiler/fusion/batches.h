// Joins small elementwise fusions that have one kernel and do not need each other, as an optimiser's updates.
#pragma once

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

void join_batches(Computation& computation, const DeviceInfo& device);

}  // namespace pumice
