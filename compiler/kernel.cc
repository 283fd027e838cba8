#include "compiler/kernel.h"

#include <fmt/core.h>

#include "shaders/files.h"

namespace pumice {
namespace {

bool names(const Kernel& kernel, std::string_view word) { return kernel.text.find(word) != std::string::npos; }

// GLSL marks a double's literal with lf, and C++ with nothing.
std::string without_double_suffixes(std::string text) {
  for (size_t at = text.find("lf", 1); at != std::string::npos; at = text.find("lf", at + 1)) {
    if (text[at - 1] >= '0' && text[at - 1] <= '9') text.erase(at, 2);
  }
  return text;
}

// NVRTC 12 and 13 never finish some kernels that pass structs to and from calls by value. A base with a
// copy of its own keeps them from treating a struct as one value.
std::string with_fieldwise_structs(std::string text) {
  constexpr std::string_view kStart = "\nstruct ";
  for (size_t at = text.find(kStart); at != std::string::npos; at = text.find(kStart, at + 1)) {
    text.insert(text.find('{', at), ": Fieldwise ");
  }
  return "struct Fieldwise {\n  Fieldwise() = default;\n  Fieldwise(const Fieldwise&) {}\n"
         "  Fieldwise& operator=(const Fieldwise&) { return *this; }\n};" +
         text;
}

std::string cuda_source(const Kernel& kernel) {
  std::string prelude(shader_text("prelude_cuda.cuh"));
  if (names(kernel, "MatrixSums")) {
    prelude.append(shader_text("prelude_cuda_tensor.cuh")).append(shader_text("prelude_cuda_matrix.cuh"));
  }
  const std::string text = with_fieldwise_structs(without_double_suffixes(fmt::format("\n{}", kernel.text)));
  return fmt::format("#define GROUP_SIZE {}\n{}\n{}", kernel.group_size, prelude, text);
}

std::string glsl_source(const Kernel& kernel, const DeviceInfo& device) {
  const std::pair<std::string_view, int> numbers[] = {
      {"GROUP_SIZE", kernel.group_size},
      {"SIMD_LANES", device.simd_lanes()},
      {"PAIRED_WORDS", device.family == KernelFamily::kCpu && device.has_int64},
      {"WIDE_OFFSETS", names(kernel, "#define Offset uint64_t")},
      {"ALL_COHERENT", names(kernel, "#define ALL_ACCESSES_COHERENT")},
      {"DEVICE_HAS_F64", device.has_f64},
      {"DEVICE_HAS_STORAGE8", device.has_storage8},
      {"DEVICE_HAS_STORAGE16", device.has_storage16},
      {"DEVICE_FOLDS_ZERO", device.quirks.folds_zero},
      {"DEVICE_APPROXIMATES_DIVISION", !device.has_exact_division}};
  std::string flags;
  for (const auto& [name, number] : numbers) flags += fmt::format("#define {} {}\n", name, number);
  const bool emulates_int64 = !device.has_int64 && names(kernel, "int64_t");
  const std::string_view emulation = emulates_int64 ? shader_text("prelude_vulkan_int64.glsl") : "";
  // Older compilers lack the extension, so only the kernels that need it ask for it.
  const std::string_view matrices = names(kernel, "MatrixSums")  ? shader_text("prelude_vulkan_matrix.glsl")
                                    : names(kernel, "GroupSums") ? shader_text("prelude_vulkan_group_matrix.glsl")
                                                                 : "";
  const std::string_view simd = names(kernel, "#define SIMD_KERNEL 1") ? shader_text("prelude_vulkan_simd.glsl") : "";
  return fmt::format("#version 460\n{}{}{}{}{}\n{}", flags, matrices, shader_text("prelude_vulkan.glsl"), emulation,
                     simd, kernel.text);
}

}  // namespace

std::string kernel_source(const Kernel& kernel, const DeviceInfo& device) {
  return device.target == Target::kCuda ? cuda_source(kernel) : glsl_source(kernel, device);
}

}  // namespace pumice
