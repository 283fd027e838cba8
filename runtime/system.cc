#include "runtime/system.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>

#include "graph/error.h"

namespace pumice {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

void* open_library(const std::string& file_name) {
  void* library = dlopen(file_name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fail(Code::kUnavailable, "{}", dlerror());
  return library;
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::string library_file_name(const std::string& stem, int version) {
  return fmt::format("lib{}.so.{}", stem, version);
}

std::filesystem::path own_library_path() {
  Dl_info found{};
  return dladdr(reinterpret_cast<void*>(&own_library_path), &found) ? found.dli_fname : "";
}

std::filesystem::path user_cache_directory(std::string_view name) {
  if (const std::filesystem::path cache = environment("XDG_CACHE_HOME"); cache.is_absolute())
    return cache / "pumice" / name;
  const std::filesystem::path home = environment("HOME");
  return home.is_absolute() ? home / ".cache" / "pumice" / name : std::filesystem::path();
}

bool environment_flag(const char* name) { return environment(name) == "1"; }

int64_t host_memory_bytes() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE); }

int host_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
}

int process_id() { return getpid(); }

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace pumice
