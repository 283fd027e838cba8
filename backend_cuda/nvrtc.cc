#include "backend_cuda/nvrtc.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

namespace pumice::cuda {
namespace {

std::atomic<bool> has_compiled = false;

}  // namespace

Nvrtc::Nvrtc(int architecture, int major) : architecture_(architecture) {
  std::string refusing;  // The version of the first that was found.
  const auto suits = [&](void* library) {
    bind_to(library);
    if (refusing.empty()) refusing = version();
    return supports_architecture();
  };
  if (open_toolkit_library("nvrtc", "cuda_nvrtc", major, suits)) return;
  if (!refusing.empty()) {
    fail(Code::kUnavailable,
         "NVRTC {} cannot compile for sm_{}. Install a CUDA that can (before sm_75, `pip install 'pumice[cuda12]'`), "
         "or use the Vulkan platform",
         refusing, architecture);
  }
  const int wanted = architecture < kOldestCardOfCuda13 ? kOldestMajorVersion : std::min(major, kNewestMajorVersion);
  fail(Code::kUnavailable,
       "NVRTC, which compiles CUDA kernels, was not found. Run `pip install 'pumice[{}]'`, or set CUDA_HOME to a "
       "toolkit of CUDA {}",
       wanted > kOldestMajorVersion ? "cuda" : "cuda12", wanted);
}

void Nvrtc::bind_to(void* library) {
#define PUMICE_NVRTC_BIND(symbol, ...) bind(symbol, library, #symbol);
  PUMICE_NVRTC_FUNCTIONS(PUMICE_NVRTC_BIND)
  PUMICE_NVRTC_BIND(nvrtcGetErrorString)
#undef PUMICE_NVRTC_BIND
  check(nvrtcVersion(&version_.first, &version_.second), "nvrtcVersion");
}

void Nvrtc::check(int result, const char* call) const {
  if (result != 0) fail(Code::kInternal, "NVRTC failed in {}: {}", call, nvrtcGetErrorString(result));
}

bool Nvrtc::supports_architecture() const {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> supported(count);
  check(nvrtcGetSupportedArchs(supported.data()), "nvrtcGetSupportedArchs");
  return std::ranges::count(supported, architecture_) > 0;
}

std::string Nvrtc::compile(const std::string& source) const {
  Program program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr), "nvrtcCreateProgram");
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, nvrtcDestroyProgram);

  // Kernels write their own fused multiply-adds, so that both executors round alike.
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture_);
  const char* options[] = {target.c_str(), "--std=c++17", "--device-as-default-execution-space", "--fmad=false", "-w"};
  size_t size = 0;
  if (const int result = nvrtcCompileProgram(program, std::size(options), options); result != 0) {
    check(nvrtcGetProgramLogSize(program, &size), "nvrtcGetProgramLogSize");
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program, log.data()), "nvrtcGetProgramLog");
    fail(Code::kInternal, "NVRTC {} refused a kernel ({}):\n{}", version(), nvrtcGetErrorString(result), log.c_str());
  }
  check(nvrtcGetCUBINSize(program, &size), "nvrtcGetCUBINSize");
  std::string cubin(size, '\0');
  check(nvrtcGetCUBIN(program, cubin.data()), "nvrtcGetCUBIN");
  has_compiled = true;
  return cubin;
}

void Nvrtc::start() const {
  if (!has_compiled) compile("extern \"C\" __global__ void nothing() {}");
}

}  // namespace pumice::cuda
