#include "plugin_api/compilation.h"

#include "compiler/compile.h"
#include "graph/read.h"
#include "graph/verifier.h"
#include "runtime/system.h"

namespace pumice::plugin {
namespace {

KernelFamily chosen_family(KernelFamily of_device) {
  const std::string_view value = environment("PUMICE_KERNELS");
  if (value.empty()) return of_device;
  if (value == "gpu") return KernelFamily::kGpu;
  if (value == "cpu") return KernelFamily::kCpu;
  fail(Code::kInvalidArgument, "PUMICE_KERNELS is \"{}\", but must be gpu or cpu", value);
}

bool wants_checks() {
  const std::string_view value = environment("PUMICE_CHECK");
  if (value.empty() || value == "0" || value == "1") return value == "1";
  fail(Code::kInvalidArgument, "PUMICE_CHECK is \"{}\", but must be 0 or 1", value);
}

}  // namespace

Compilation compile_program(std::string_view program, DeviceInfo device, const HostOptions* host) {
  device.family = chosen_family(device.family);
  Module module = read_module(program, host ? std::optional(host->grid) : std::nullopt);
  verify_is_stablehlo(module);
  auto outline = std::make_shared<const ModuleOutline>(outline_of(module));
  CompileOptions options{.dump_directory = environment("PUMICE_DUMP"), .verify_passes = wants_checks()};
  if (host) {
    options.may_shard_parameters = host->may_shard_parameters;
    options.may_shard_results = host->may_shard_results;
  }
  auto plan = std::make_shared<const Plan>(compile(module, device, options));
  return {std::move(module), std::move(plan), std::move(outline)};
}

}  // namespace pumice::plugin
