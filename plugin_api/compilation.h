// From a host's program to a plan, as the PUMICE_ variables of the moment ask.
#pragma once

#include <memory>
#include <string_view>

#include "analysis/module_outline.h"
#include "compiler/device_info.h"
#include "compiler/plan.h"
#include "graph/graph.h"
#include "plugin_api/compile_options.h"

namespace pumice::plugin {

struct Compilation {
  Module module;  // As the plan runs it.
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const ModuleOutline> outline;  // Of the module as it was given.
};

// With no options from a `host`, it is compiled for as many devices as it says itself.
Compilation compile_program(std::string_view program, DeviceInfo device, const HostOptions* host = nullptr);

}  // namespace pumice::plugin
