// After fusion: a reduction of rows and the fusions that use its totals in the same rows become one.
#pragma once

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

// For one computation alone.
void join_row_chains(Computation& computation, const DeviceInfo& device);

}  // namespace pumice
