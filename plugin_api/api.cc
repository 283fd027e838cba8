// The tables, and the library's one symbol.
#include <array>

#include "plugin_api/guard.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

// Hosts write their programs for this version, or their own if it is older. JAX 0.12 needs it for stablehlo.fma.
constexpr std::array<int64_t, 3> kStablehloVersion = {1, 25, 0};
constexpr std::array<int64_t, 3> kOldestStablehloVersion = {0, 15, 0};

constexpr PJRT_NamedValue version_attribute(std::string_view name, const std::array<int64_t, 3>& version) {
  return {.struct_size = sizeof(PJRT_NamedValue),
          .name = name.data(),
          .name_size = name.size(),
          .type = PJRT_NamedValue_kInt64List,
          .value = {.int64_array_value = version.data()},
          .value_size = version.size()};
}

constexpr std::array kAttributes = {version_attribute("stablehlo_current_version", kStablehloVersion),
                                    version_attribute("stablehlo_minimum_version", kOldestStablehloVersion)};

// Hosts call through a slot without looking at it, so none may be null.
void refuse_all(PJRT_Api& api) {
#define PUMICE_REFUSE(call) \
  api.PJRT_##call = [](PJRT_##call##_Args*) { return make_error(Code::kUnimplemented, "Pumice has no PJRT_" #call); };
  PJRT_CALLS(PUMICE_REFUSE)
#undef PUMICE_REFUSE
}

struct Tables {
  Pumice_Extension own{{sizeof(own), PUMICE_EXTENSION_TYPE, nullptr}, PUMICE_EXTENSION_VERSION};
  PLUGIN_Profiler_Api tracing{sizeof(tracing)};
  PJRT_Profiler_Extension profiler{{sizeof(profiler), PJRT_Extension_Type_Profiler, &own.base}, &tracing};
  PJRT_Shardings_Extension shardings{{sizeof(shardings), PJRT_Extension_Type_Shardings, &profiler.base}};
  PJRT_Layouts_Extension layouts{{sizeof(layouts), PJRT_Extension_Type_Layouts, &shardings.base}};
  PJRT_Api api{sizeof(api), &layouts.base, {sizeof(PJRT_Api_Version), nullptr, PJRT_API_MAJOR, PJRT_API_MINOR}};

  Tables() {
    refuse_all(api);
    serve(api.PJRT_Plugin_Initialize, [](auto&) {});
    serve(api.PJRT_Plugin_Attributes, [](auto& args) { lend(kAttributes, args.attributes, args.num_attributes); });
    serve_errors(api);
    serve_events(api);
    serve_clients(api);
    serve_devices(api);
    serve_buffers(api);
    serve_loans(api);
    serve_piecewise_uploads(api);
    serve_executables(api);
    serve_loaded_executables(api);
    serve_host_transfers(api, own);
    serve_cost_analysis(api);
    serve_layouts(layouts);
    serve_shardings(shardings);
    serve_tracing(tracing);
    serve_extension(own);
    serve_profiles(own);
  }
};

}  // namespace
}  // namespace pumice::plugin

[[gnu::visibility("default")]] const PJRT_Api* GetPjrtApi() {
  static pumice::plugin::Tables tables;
  return &tables.api;
}
