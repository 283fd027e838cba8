#include "tests/fuzz/targets.h"

#include "compiler/compile.h"
#include "graph/read.h"
#include "graph/verifier.h"
#include "plugin_api/compile_options.h"
#include "plugin_api/serialization.h"
#include "runtime/digest.h"

namespace pumice::fuzz {
namespace {

template <typename Action>
void allowing_refusal(Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == Code::kInternal) throw;
  }
}

// The input's length picks the device, so that all get their share with no byte set aside for it.
DeviceInfo device_for(std::string_view input) {
  constexpr std::string_view kTargets[] = {"vulkan", "sm_90", "vulkan"};
  DeviceInfo device = input.size() % 4 == 3 ? DeviceInfo() : device_for_target(kTargets[input.size() % 4]);
  if (input.size() % 4 == 2) device.family = KernelFamily::kCpu;
  return device;
}

void plan(std::string_view program, std::optional<DeviceGrid> grid) {
  Module module = read_module(program, grid);
  verify_is_stablehlo(module);
  const DeviceInfo device = device_for(program);
  for (const Kernel& kernel : compile(module, device, {.verify_passes = true}).kernels) kernel_source(kernel, device);
}

void program(std::string_view input) {
  allowing_refusal([&] { plan(input, std::nullopt); });
}

void options(std::string_view input) {
  allowing_refusal([&] { plugin::device_assignment(plugin::read_compile_options(input)); });
}

// No mutation would pass the checksum, so the input is also tried as a body under a right header.
void executable(std::string_view input) {
  for (const std::string& stored :
       {std::string(input), fmt::format("pumice executable 1\n{}\n{}", digest(input), input)}) {
    allowing_refusal([&] {
      const plugin::Source source = plugin::deserialize(stored).source;
      plan(source.program, plugin::read_compile_options(source.compile_options).grid);
    });
  }
}

}  // namespace

// The two kinds of program differ in their seeds alone.
const std::map<std::string_view, Target>& targets() {
  static const std::map<std::string_view, Target> kTargets = {
      {"bytecode", program}, {"text", program}, {"options", options}, {"executable", executable}};
  return kTargets;
}

}  // namespace pumice::fuzz
