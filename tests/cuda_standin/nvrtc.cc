// The stand-in for NVRTC. It swaps the CUDA prelude for the host's, and runs the compiler that built it.
#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <vector>

#include "shaders/files.h"
#include "tests/cuda_standin/kernel_abi.h"
#include "tests/cuda_standin/scratch_file.h"

namespace pumice::standin {
namespace {

#include "host_texts.inc"

enum Status { kSuccess = 0, kInvalidOption = 5, kCompilationFailed = 6 };

// Opened as CUDA 12's library, it poses as an early one, which knows older cards and no conditional nodes.
bool is_early() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&is_early), &self);
  return std::string_view(self.dli_fname).ends_with(".12");
}

std::vector<int> known_architectures() {
  return is_early() ? std::vector{70, 75, 80, 86, 89, 90} : std::vector{75, 80, 86, 89, 90, 100, 120};
}

// Compiling takes most of a test's time, so nothing is optimised, unused functions are dropped and no library is read.
constexpr std::string_view kFlags =
    "-x c++ -std=c++17 -O0 -fwhole-program -ftoplevel-reorder -w -pipe -shared -fPIC -nostdinc -nostdlib -s "
    "-fvisibility=hidden -fno-exceptions -fno-rtti -fno-asynchronous-unwind-tables -ffp-contract=off -fwrapv "
    "-fno-strict-aliasing -fno-math-errno";

struct Program {
  std::string source, log, image;
};

// Gives the text after the last prelude. Empty where the source has none.
std::string_view swap_preludes(std::string& source) {
  const std::string_view prelude = shader_text("prelude_cuda.cuh");
  const size_t start = source.find(prelude);
  if (start == std::string::npos) return {};
  const std::string_view tensor = shader_text("prelude_cuda_tensor.cuh");
  if (const size_t at = source.find(tensor); at != std::string::npos) source.replace(at, tensor.size(), kTensor);
  source.replace(start, prelude.size(), kPrelude);
  return std::string_view(source).substr(start + kPrelude.size());
}

bool run_compiler(const ScratchFile& source, const ScratchFile& library, const ScratchFile& log) {
  std::vector<std::string> words{PUMICE_HOST_COMPILER};
  std::istringstream flags{std::string(kFlags)};
  for (std::string flag; flags >> flag;) words.push_back(flag);
  words.insert(words.end(), {source.path(), "-o", library.path()});
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.path().c_str(), O_WRONLY, 0);
  pid_t child = 0;
  int status = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) return false;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return false;
  }
  return status == 0;
}

Status compile(Program& program, int architecture) {
  std::string source = program.source;
  const std::string_view text = swap_preludes(source);
  if (text.empty()) {
    program.log = "The source lacks the CUDA prelude that the stand-in was built with. Build the target cuda_standin.";
    return kCompilationFailed;
  }
  const auto names = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  if (is_early() && names("cudaGraphSetConditional")) {
    program.log = "Unresolved extern function 'cudaGraphSetConditional'";
    return kCompilationFailed;
  }
  const bool cooperates =
      names("group_memory_barrier") || names("group_barrier") || names("subgroup_shuffle") || names("MatrixSums");
  const ScratchFile library, log;
  const ScratchFile input(fmt::format("#define COOPERATES {}\n{}{}{}\n{}", cooperates,
                                      names("cudaGraphSetConditional") ? "#define SETS_CONDITIONS\n" : "", kAbi, source,
                                      kEntry));
  const bool compiled = run_compiler(input, library, log);
  program.log = log.read();
  if (!compiled) return kCompilationFailed;
  program.image = library.read();
  const ImageHeader header{.architecture = static_cast<unsigned>(architecture), .library_bytes = program.image.size()};
  program.image.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
  return kSuccess;
}

template <typename T>
Status give(T* out, T value) {
  *out = value;
  return kSuccess;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Pumice keys its cache by the version. So this one is no real NVRTC's, and changes with whatever changes the images.
Status nvrtcVersion(int* major, int* minor) {
  const size_t hash = std::hash<std::string>()(fmt::format("{}{}{}{}{}", kAbi, kPrelude, kTensor, kEntry, kFlags));
  *major = is_early() ? 12 : 13;
  return give(minor, static_cast<int>(1'000'000 + hash % 1'000'000) * (is_early() ? -1 : 1));
}

const char* nvrtcGetErrorString(Status status) {
  return status == kInvalidOption ? "an invalid option" : "the host's compiler failed";
}

Status nvrtcGetNumSupportedArchs(int* count) { return give<int>(count, std::ssize(known_architectures())); }

Status nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::copy(known_architectures(), architectures);
  return kSuccess;
}

Status nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char* const*,
                          const char* const*) {
  return give(program, new Program{source});
}

Status nvrtcDestroyProgram(Program** program) {
  delete *program;
  return give<Program*>(program, nullptr);
}

Status nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  int architecture = 0;
  for (int i = 0; i < count; ++i) std::sscanf(options[i], "--gpu-architecture=sm_%d", &architecture);
  return std::ranges::count(known_architectures(), architecture) > 0 ? compile(*program, architecture) : kInvalidOption;
}

Status nvrtcGetProgramLogSize(Program* program, size_t* size) { return give(size, program->log.size() + 1); }

Status nvrtcGetProgramLog(Program* program, char* log) {
  std::copy_n(program->log.c_str(), program->log.size() + 1, log);
  return kSuccess;
}

Status nvrtcGetCUBINSize(Program* program, size_t* size) { return give(size, program->image.size()); }

Status nvrtcGetCUBIN(Program* program, char* image) {
  std::ranges::copy(program->image, image);
  return kSuccess;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace pumice::standin
