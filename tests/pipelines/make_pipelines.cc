// Usage: make_pipelines PROGRAM... Has the first Vulkan device compile each program's kernels, and lists them.
//
// It makes no queue and no semaphore, so it works on RADV's device that has no hardware.
#include <fstream>
#include <sstream>

#include "backend_vulkan/logical_device.h"
#include "backend_vulkan/shader_compiler.h"
#include "compiler/compile.h"
#include "graph/read.h"

int main(int count, char** arguments) try {
  using namespace pumice;
  const auto instance = std::make_shared<const vulkan::Instance>(vulkan::Options());
  const auto physical = std::make_shared<const vulkan::PhysicalDevice>(instance, instance->physical_devices().at(0));
  DeviceInfo info = physical->description().info;
  info.max_allocation_bytes = DeviceInfo().max_allocation_bytes;  // That device has no memory either.
  const vulkan::LogicalDevice device(physical);
  const vulkan::PipelineLayout layout(device);
  for (const char* file : std::span(arguments, count).subspan(1)) {
    std::stringstream text;
    text << std::ifstream(file, std::ios::binary).rdbuf();
    Module module = read_module(text.str());
    for (const Kernel& kernel : compile(module, info).kernels) {
      const std::string spirv = vulkan::compile_glsl(kernel_source(kernel, info), physical->float_controls());
      const vulkan::Pipeline pipeline(device, layout, spirv, kernel.group_size);
      fmt::print("{}: {}\n", file, kernel.name);
    }
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
