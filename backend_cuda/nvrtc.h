// Compiles kernels to cubins. It needs no driver and no card.
#pragma once

#include <string>
#include <utility>

#include "backend_cuda/libraries.h"

namespace pumice::cuda {

class Nvrtc {
 public:
  // One that compiles for sm_<architecture>, into cubins that a driver for CUDA `major` can load. Throws kUnavailable,
  // saying what to install.
  explicit Nvrtc(int architecture, int major = kNewestMajorVersion);

  std::string version() const { return fmt::format("{}.{}", version_.first, version_.second); }
  // An older one takes cudaGraphSetConditional for a missing function, however new the driver is.
  bool sets_conditions() const { return version_ >= std::pair(12, 4); }

  // Safe on any thread.
  std::string compile(const std::string& source) const;
  // Compiles nothing much, unless the process has compiled already.
  void start() const;

 private:
  using Program = struct _nvrtcProgram*;

  void bind_to(void* library);
  bool supports_architecture() const;
  void check(int result, const char* call) const;

// X(symbol, parameters...)
#define PUMICE_NVRTC_FUNCTIONS(X)                                                                        \
  X(nvrtcVersion, int*, int*)                                                                            \
  X(nvrtcGetNumSupportedArchs, int*)                                                                     \
  X(nvrtcGetSupportedArchs, int*)                                                                        \
  X(nvrtcCreateProgram, Program*, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcDestroyProgram, Program*)                                                                       \
  X(nvrtcCompileProgram, Program, int, const char* const*)                                               \
  X(nvrtcGetProgramLogSize, Program, size_t*)                                                            \
  X(nvrtcGetProgramLog, Program, char*)                                                                  \
  X(nvrtcGetCUBINSize, Program, size_t*)                                                                 \
  X(nvrtcGetCUBIN, Program, char*)
#define PUMICE_NVRTC_MEMBER(symbol, ...) int (*symbol)(__VA_ARGS__) = nullptr;
  PUMICE_NVRTC_FUNCTIONS(PUMICE_NVRTC_MEMBER)
#undef PUMICE_NVRTC_MEMBER
  const char* (*nvrtcGetErrorString)(int) = nullptr;

  int architecture_;
  std::pair<int, int> version_;
};

}  // namespace pumice::cuda
