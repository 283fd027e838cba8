// The library under test, and how calls reach it.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "plugin_api/include/pumice_pjrt.h"

namespace conformance {

struct Settings {
  std::string library;
  bool is_full = false;  // Whether Endurance runs at its full length.
};
inline Settings settings;

const PJRT_Api& api();  // Loads and initialises the library where that is needed.
void unload_library();

// Null where the library lacks it.
template <typename Extension>
const Extension* find_extension(int type) {
  for (const PJRT_Extension_Base* entry = api().extension_start; entry; entry = entry->next) {
    if (entry->type == type) return reinterpret_cast<const Extension*>(entry);
  }
  return nullptr;
}

using Function = PJRT_Error* (*)(void*);

struct Slot {
  std::string_view name;
  size_t offset;
  bool is_declared;  // Whether the header has its arguments, so that the suite can call it properly.

  bool exists() const { return offset < api().struct_size; }
  Function function() const;
};
std::span<const Slot> slots();  // All that return an error.

struct Status {
  PJRT_Error_Code code = PJRT_Error_Code_OK;
  std::string message;

  bool ok() const { return code == PJRT_Error_Code_OK; }
  bool is_unimplemented() const { return code == PJRT_Error_Code_UNIMPLEMENTED; }
  bool operator==(const Status&) const = default;
};
std::ostream& operator<<(std::ostream& stream, const Status& status);

Status take(PJRT_Error* error);  // Reads an error, which may be null, and destroys it.
testing::AssertionResult fails(const Status& status, PJRT_Error_Code code, std::string_view words = {});

// A newer host's structs are longer, and carry an extension that no library knows.
enum class HostAge { kSame, kNewer };
inline std::atomic<HostAge> host_age = HostAge::kSame;

// Passes a copy of `args` as such a host would, and fails the test if the library writes past its fields. A slot that
// lies beyond its table answers UNIMPLEMENTED.
Status invoke(const void* table, size_t offset, void* args, size_t size, size_t full_size);

bool has_worked(const Slot& slot);  // In any test so far.

// The header leaves out the last fields of these.
template <typename Args>
constexpr size_t kFullSize = sizeof(Args);
template <>
inline constexpr size_t kFullSize<PJRT_Client_Create_Args> = 88;
template <>
inline constexpr size_t kFullSize<PJRT_Client_UpdateGlobalProcessInfo_Args> = 40;
template <>
inline constexpr size_t kFullSize<PJRT_Executable_DeserializeAndLoad_Args> = 72;

template <typename Args>
struct Reply : Args {
  Status status;
};

template <typename Args>
Reply<Args> attempt(const void* table, size_t offset, Args args) {
  Status status = invoke(table, offset, &args, sizeof args, kFullSize<Args>);
  return {args, std::move(status)};
}

template <typename Args>
Args required(std::string_view name, const Reply<Args>& reply) {
  if (!reply.status.ok()) throw std::runtime_error(std::string(name) + " failed: " + reply.status.message);
  return reply;
}

// Tells whether a call that a library may lack has worked. Any other error fails the test.
bool is_offered(const Status& status);

}  // namespace conformance

// TRY gives the arguments as the call left them, with its `status`. CALL throws unless the call succeeds.
#define TRY_IN(table, call, ...)                                                         \
  ::conformance::attempt(&(table), offsetof(std::decay_t<decltype(table)>, PJRT_##call), \
                         PJRT_##call##_Args{__VA_ARGS__})
#define CALL_IN(table, call, ...) ::conformance::required(#call, TRY_IN(table, call, __VA_ARGS__))
#define TRY(call, ...) TRY_IN(::conformance::api(), call, __VA_ARGS__)
#define CALL(call, ...) CALL_IN(::conformance::api(), call, __VA_ARGS__)

#define SKIP_UNLESS_OFFERED(status) \
  if (!::conformance::is_offered(status)) GTEST_SKIP() << (status)
