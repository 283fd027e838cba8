// Every call that depends on the operating system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace pumice {

// Opens a library for the life of the process: drivers leave threads and exit handlers behind. Throws kUnavailable.
void* open_library(const std::string& file_name);
void* find_symbol(void* library, const char* name);  // Null where there is none.
std::string library_file_name(const std::string& stem, int version);
std::filesystem::path own_library_path();  // The file that holds this code.

std::filesystem::path user_cache_directory(std::string_view name);  // Empty where the user has none.
std::string_view environment(const char* name);                     // Empty where the variable is unset.
bool environment_flag(const char* name);                            // Whether the variable is "1".

int64_t host_memory_bytes();
int host_cores();  // That this process may use.
int process_id();

// Closes a file when it is destroyed.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~FileDescriptor();

  int get() const { return number_; }
  void release() { number_ = -1; }  // Something else owns the file now.

 private:
  int number_ = -1;
};

}  // namespace pumice
