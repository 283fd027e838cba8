// The pass that turns routines of linear algebra into kernels and matrix products.
#pragma once

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

// Covers `computation` alone, and tells whether it changed anything. What it builds may need the other lowerings.
bool lower_linalg(Computation& computation, const DeviceInfo& device);

}  // namespace pumice
