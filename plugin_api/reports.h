// The JSON that Pumice's extension returns. Keys may be added, and never changed or removed.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "analysis/module_group.h"
#include "compiler/plan.h"
#include "plugin_api/compilation.h"

namespace pumice::plugin {

std::string devices_report();
std::string plans_report(std::span<const std::shared_ptr<const Plan>> plans);
// Adds an explanation of each module's memory, and the channels and companions of their group.
std::string analysis_report(std::span<const Compilation> compilations, const ModuleGroup& group,
                            const DeviceInfo& device);
std::string files_report(const std::vector<std::string>& names);
std::string handover_report(bool copied);
std::string transfers_report();

}  // namespace pumice::plugin
