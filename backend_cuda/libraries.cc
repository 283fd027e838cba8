#include "backend_cuda/libraries.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace pumice::cuda {
namespace {

namespace fs = std::filesystem;

// The empty path leaves the search to the system's loader.
std::vector<fs::path> library_folders(const std::string& wheel) {
  const fs::path wheels = own_library_path().parent_path().parent_path() / "nvidia";
  std::vector<fs::path> folders = {{}, wheels / wheel / "lib"};
  for (const char* toolkit : {+std::getenv("CUDA_HOME"), +std::getenv("CUDA_PATH")}) {
    if (toolkit && *toolkit) folders.push_back(fs::path(toolkit) / "lib64");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

// NVRTC opens its built-ins by name alone, which finds them only on the loader's path or already in the process.
void open_companions(const fs::path& folder, const std::string& stem) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(fmt::format("lib{}-builtins.so.", stem)))
      open_library(entry.path());
  }
}

void* open_first(const std::string& stem, int version, const std::string& wheel,
                 const std::function<bool(void* library)>& suits) {
  for (const fs::path& folder : library_folders(wheel)) {
    try {
      void* library = open_library(folder / library_file_name(stem, version));
      if (suits && !suits(library)) continue;
      open_companions(folder, stem);
      return library;
    } catch (const Error&) {
      continue;
    }
  }
  return nullptr;
}

}  // namespace

void* open_toolkit_library(const std::string& stem, const std::string& wheel, int major,
                           const std::function<bool(void* library)>& suits) {
  for (major = std::min(major, kNewestMajorVersion); major >= kOldestMajorVersion; --major) {
    if (void* library = open_first(stem, major, major == 12 ? wheel : fmt::format("cu{}", major), suits))
      return library;
  }
  return nullptr;
}

void* open_nvidia_library(const std::string& stem, int version) { return open_first(stem, version, stem, {}); }

}  // namespace pumice::cuda
