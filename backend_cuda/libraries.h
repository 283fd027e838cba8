// Finds the CUDA toolkit's libraries at run time.
#pragma once

#include <functional>
#include <string>

#include "graph/error.h"
#include "runtime/system.h"

namespace pumice::cuda {

constexpr int kOldestMajorVersion = 12;
constexpr int kNewestMajorVersion = 13;
// A driver for CUDA 13 still runs older cards, and that toolkit's libraries do not.
constexpr int kOldestCardOfCuda13 = 75;

// Opens the first `stem`, such as "nvrtc", that `suits`, trying CUDA `major` and then older ones: where the system's
// loader finds it, in NVIDIA's wheels beside Pumice's own, or in a toolkit. `wheel` is the folder that CUDA 12's wheel
// has under nvidia/. Gives null where there is none.
void* open_toolkit_library(const std::string& stem, const std::string& wheel, int major,
                           const std::function<bool(void* library)>& suits = {});

// Opens the first that it finds of a library with versions of its own, whose wheels all use the folder nvidia/`stem`.
void* open_nvidia_library(const std::string& stem, int version);

template <typename Function>
void bind(Function*& function, void* library, const char* name) {
  function = reinterpret_cast<Function*>(find_symbol(library, name));
  if (!function)
    fail(Code::kUnavailable, "the installed CUDA has no {}: it is too old; install CUDA 12 or later", name);
}

}  // namespace pumice::cuda
