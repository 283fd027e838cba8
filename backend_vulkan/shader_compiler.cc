#include "backend_vulkan/shader_compiler.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <glslang/build_info.h>

#include <future>
#include <memory>

#include "backend_vulkan/int64_emulation.h"
#include "graph/error.h"

namespace pumice::vulkan {

std::string compile_glsl(const std::string& source, const FloatControls& controls) {
  [[maybe_unused]] static const int initialised = glslang_initialize_process();
  const bool needs_1_3 = source.find("GL_NV_cooperative_matrix2") != std::string::npos;
  const glslang_input_t input{.language = GLSLANG_SOURCE_GLSL,
                              .stage = GLSLANG_STAGE_COMPUTE,
                              .client = GLSLANG_CLIENT_VULKAN,
                              .client_version = needs_1_3 ? GLSLANG_TARGET_VULKAN_1_3 : GLSLANG_TARGET_VULKAN_1_2,
                              .target_language = GLSLANG_TARGET_SPV,
                              .target_language_version = needs_1_3 ? GLSLANG_TARGET_SPV_1_6 : GLSLANG_TARGET_SPV_1_5,
                              .code = source.c_str(),
                              .default_version = 460,
                              .default_profile = GLSLANG_NO_PROFILE,
                              .messages = GLSLANG_MSG_DEFAULT_BIT,
                              .resource = glslang_default_resource()};
  const std::unique_ptr<glslang_shader_t, void (*)(glslang_shader_t*)> shader(glslang_shader_create(&input),
                                                                              glslang_shader_delete);
  if (!glslang_shader_preprocess(shader.get(), &input) || !glslang_shader_parse(shader.get(), &input)) {
    fail(Code::kInternal, "glslang refused a kernel:\n{}", glslang_shader_get_info_log(shader.get()));
  }
  const std::unique_ptr<glslang_program_t, void (*)(glslang_program_t*)> program(glslang_program_create(),
                                                                                 glslang_program_delete);
  glslang_program_add_shader(program.get(), shader.get());
  const bool emulates_int64 = source.find(kEmulationPrefix) != std::string::npos;
  const int rules =
      GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT | (emulates_int64 ? GLSLANG_MSG_KEEP_UNCALLED_BIT : 0);
  if (!glslang_program_link(program.get(), rules)) {
    fail(Code::kInternal, "glslang could not link a kernel:\n{}", glslang_program_get_info_log(program.get()));
  }
  // Drivers optimise again, so glslang's own optimiser would only take time.
  glslang_spv_options_t options{.disable_optimizer = true};
  glslang_program_SPIRV_generate_with_options(program.get(), GLSLANG_STAGE_COMPUTE, &options);
  std::vector<uint32_t> words = with_strict_floats(
      {glslang_program_SPIRV_get_ptr(program.get()), glslang_program_SPIRV_get_size(program.get())}, controls);
  if (emulates_int64) words = without_int64(words);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

void warm_up_shader_compiler() {
  // The future's destructor keeps the process from ending in the middle of it.
  static const std::future<std::string> first_run =
      std::async(std::launch::async, [] { return compile_glsl("#version 460\nvoid main() {}\n"); });
}

std::string shader_compiler_version() {
  return fmt::format("glslang {}.{}.{}", GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH);
}

// Earlier ones know the extension, but not how to align its accesses.
bool shader_compiler_has_matrices() { return GLSLANG_VERSION_MAJOR >= 16; }

}  // namespace pumice::vulkan
