// The boundary between C and C++: every call passes through one guard.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "graph/error.h"
#include "plugin_api/registry.h"

namespace pumice::plugin {

PJRT_Error* make_error(Code code, std::string_view message) noexcept;
Error take_error(PJRT_Error* error);      // Of make_error(). It destroys it.
Code failure_code(PJRT_Error_Code code);  // For a code that the host gives with an error.
PJRT_Error* callback_error(PJRT_Error_Code code, const char* message, size_t size);  // A PJRT_CallbackError.

// Marks a call to one of the host's callbacks, which may run on a thread that a client must end when it is destroyed.
struct CallbackScope {
  CallbackScope() { ++depth; }
  CallbackScope(const CallbackScope&) = delete;
  ~CallbackScope() { --depth; }

  static inline thread_local int depth = 0;
};

// Runs `body` on `copy`, which is zeroed and `size` bytes long, and which stands in for the host's struct. So nothing
// past the host's `struct_size` is read or written. Turns what is thrown into an error.
PJRT_Error* guard(void* host_args, void* copy, size_t size, size_t required_size, void (*body)(void*)) noexcept;

// Fills a slot of a table with a lambda that takes the slot's arguments. The host's struct must have kRequiredSize
// bytes or, by default, reach the last field.
template <size_t kRequiredSize = 0, typename Args, typename Body>
void serve(PJRT_Error* (*&slot)(Args*), Body) {
  slot = [](Args* host_args) {
    constexpr size_t kMostPadding = alignof(Args) - 1;
    Args copy{};
    return guard(host_args, &copy, sizeof(Args), kRequiredSize ? kRequiredSize : sizeof(Args) - kMostPadding,
                 [](void* args) { Body()(*static_cast<Args*>(args)); });
  };
}

// These three check a pointer from the host that is no handle.
template <typename T>
T& deref(T* pointer) {
  if (!pointer) fail(Code::kInvalidArgument, "a PJRT call got a null pointer where it needs a value");
  return *pointer;
}

template <typename T>
std::span<T> list(T* items, size_t count) {
  return {count ? &deref(items) : items, count};
}

inline std::string_view text(const char* data, size_t size) { return {list(data, size).data(), size}; }

inline std::vector<int64_t> to_dims(const int64_t* data, size_t size) {
  const auto items = list(data, size);
  return {items.begin(), items.end()};
}

// Shows the host a string or a vector that outlives the call.
template <typename Container, typename T>
void lend(const Container& items, T*& data, size_t& size) {
  data = items.data();
  size = items.size();
}

template <typename T>
void lend_one(std::type_identity_t<T>& item, T*& data, size_t& size) {
  lend(std::span(&item, 1), data, size);
}

template <typename T>
void lend_nothing(T*& data, size_t& size) {
  lend(std::span<T>(), data, size);
}

// Gives the host bytes that it frees.
void give(std::string bytes, const char*& data, size_t& size, PJRT_Storage*& storage, PJRT_StorageDeleter& deleter);
void delete_storage(PJRT_Storage* storage);

}  // namespace pumice::plugin
