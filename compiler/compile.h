// The compiler: a graph and a description of a device in, a plan out. It calls no driver.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/device_info.h"
#include "compiler/plan.h"
#include "graph/graph.h"

namespace pumice {

struct CompileOptions {
  std::filesystem::path dump_directory;  // Where set, gets the graph after each pass, and the kernels.
  bool verify_passes = false;            // Checks the graph after each pass, and that no buffer's values interfere.
  // Whether propagation may divide each parameter and result further than the program asks. A list of one speaks for
  // all.
  std::vector<bool> may_shard_parameters, may_shard_results{true};
};

// Leaves `module` as the plan runs it: partitioned, fused, with its copies, in scheduled order.
Plan compile(Module& module, const DeviceInfo& device, const CompileOptions& options = {});

}  // namespace pumice
