// Each file of this folder fills its own part of the tables.
#pragma once

#include <string>

#include "plugin_api/include/pumice_extension.h"

namespace pumice::plugin {

void serve_errors(PJRT_Api& api);
void serve_events(PJRT_Api& api);
void serve_clients(PJRT_Api& api);
void serve_devices(PJRT_Api& api);
void serve_buffers(PJRT_Api& api);
void serve_loans(PJRT_Api& api);
void serve_piecewise_uploads(PJRT_Api& api);
void serve_executables(PJRT_Api& api);
void serve_loaded_executables(PJRT_Api& api);
void serve_host_transfers(PJRT_Api& api, Pumice_Extension& extension);
void serve_cost_analysis(PJRT_Api& api);
void serve_layouts(PJRT_Layouts_Extension& extension);
void serve_shardings(PJRT_Shardings_Extension& extension);
void serve_extension(Pumice_Extension& extension);
void serve_profiles(Pumice_Extension& extension);
void serve_tracing(PLUGIN_Profiler_Api& api);

void answer(Pumice_Report& report, std::string json);

}  // namespace pumice::plugin
