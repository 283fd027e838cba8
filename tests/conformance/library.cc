#include "tests/conformance/library.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace conformance {
namespace {

void* library_handle = nullptr;
const PJRT_Api* loaded_api = nullptr;

template <typename Args>
constexpr bool kIsComplete = requires {
  sizeof(Args);
};

constexpr Slot kSlots[] = {
#define CONFORMANCE_SLOT(call) {#call, offsetof(PJRT_Api, PJRT_##call), kIsComplete<PJRT_##call##_Args>},
    PJRT_CALLS(CONFORMANCE_SLOT)
#undef CONFORMANCE_SLOT
};

std::array<std::atomic<bool>, sizeof(PJRT_Api) / sizeof(Function)> slots_that_worked;

Function function_at(const void* table, size_t offset) {
  Function function = nullptr;
  std::memcpy(&function, static_cast<const char*>(table) + offset, sizeof function);
  return function;
}

struct ArgsHeader {
  size_t struct_size;
  PJRT_Extension_Base* extension_start;
};

// The fields that a library newer than the header may know are zero. Behind them lie bytes that none may touch.
Status pass_copy(Function function, void* args, size_t size, size_t full_size) {
  constexpr size_t kNewFieldBytes = 64, kFenceBytes = 64;
  constexpr unsigned char kFence = 0xa5;
  const bool is_newer = host_age == HostAge::kNewer;
  const size_t fence = full_size + (is_newer ? kNewFieldBytes : 0);
  PJRT_Extension_Base unknown{sizeof unknown, 0x7e57, nullptr};
  const ArgsHeader header{is_newer ? fence + kFenceBytes : fence, is_newer ? &unknown : nullptr};

  alignas(std::max_align_t) std::array<unsigned char, 512> bytes{};
  std::memcpy(bytes.data(), args, size);
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memset(bytes.data() + fence, kFence, kFenceBytes);
  Status status = take(function(bytes.data()));
  std::memcpy(args, bytes.data(), size);
  EXPECT_EQ(std::count(&bytes[fence], &bytes[fence + kFenceBytes], kFence), kFenceBytes)
      << "the library wrote past the fields of a call";
  return status;
}

}  // namespace

const PJRT_Api& api() {
  if (loaded_api) return *loaded_api;
  library_handle = dlopen(settings.library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library_handle) throw std::runtime_error(dlerror());
  const auto get_api = reinterpret_cast<decltype(&GetPjrtApi)>(dlsym(library_handle, "GetPjrtApi"));
  if (!get_api) throw std::runtime_error(settings.library + " has no GetPjrtApi");
  loaded_api = get_api();
  if (!loaded_api) throw std::runtime_error("GetPjrtApi gave null");
  CALL(Plugin_Initialize);
  return *loaded_api;
}

void unload_library() {
  loaded_api = nullptr;
  if (dlclose(library_handle) != 0) throw std::runtime_error(dlerror());
}

Function Slot::function() const { return function_at(&api(), offset); }

std::span<const Slot> slots() { return kSlots; }

std::ostream& operator<<(std::ostream& stream, const Status& status) {
  return stream << "code " << status.code << ": " << status.message;
}

Status take(PJRT_Error* error) {
  if (!error) return {};
  PJRT_Error_Message_Args text{.struct_size = sizeof text, .error = error};
  api().PJRT_Error_Message(&text);
  PJRT_Error_GetCode_Args code{.struct_size = sizeof code, .error = error};
  EXPECT_EQ(api().PJRT_Error_GetCode(&code), nullptr);
  EXPECT_NE(code.code, PJRT_Error_Code_OK);
  Status status{code.code, {text.message, text.message_size}};
  PJRT_Error_Destroy_Args destroy{.struct_size = sizeof destroy, .error = error};
  api().PJRT_Error_Destroy(&destroy);
  return status;
}

testing::AssertionResult fails(const Status& status, PJRT_Error_Code code, std::string_view words) {
  if (status.code == code && status.message.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << status;
}

Status invoke(const void* table, size_t offset, void* args, size_t size, size_t full_size) {
  Status status = offset < *static_cast<const size_t*>(table)
                      ? pass_copy(function_at(table, offset), args, size, full_size)
                      : Status{PJRT_Error_Code_UNIMPLEMENTED, "the library's table ends before this call"};
  if (table == loaded_api && status.ok()) slots_that_worked[offset / sizeof(Function)] = true;
  return status;
}

bool has_worked(const Slot& slot) { return slots_that_worked[slot.offset / sizeof(Function)]; }

bool is_offered(const Status& status) {
  if (!status.ok() && !status.is_unimplemented()) throw std::runtime_error("a call failed: " + status.message);
  return status.ok();
}

}  // namespace conformance
