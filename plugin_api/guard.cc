#include "plugin_api/guard.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <new>

#include "runtime/event.h"

namespace pumice::plugin {

template <>
struct Behind<PJRT_Storage> {
  static constexpr std::string_view kKind = "a storage";
  explicit Behind(std::string bytes) : bytes(std::move(bytes)) {}
  const std::string bytes;
};

namespace {

// The host's thread may flush denormals or round another way, and the threads that a call starts would inherit that.
class DefaultFloatModes {
 public:
  DefaultFloatModes() {
    fegetmode(&hosts_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  ~DefaultFloatModes() { fesetmode(&hosts_); }

 private:
  femode_t hosts_;
};

}  // namespace

PJRT_Error* guard(void* host_args, void* copy, size_t size, size_t required_size, void (*body)(void*)) noexcept {
  const DefaultFloatModes modes;
  const LookupScope scope;
  try {
    const size_t host_size = deref(static_cast<const size_t*>(host_args));
    if (host_size < required_size) {
      fail(Code::kInvalidArgument, "a PJRT call got a struct_size of {}, too small for its arguments in version {}.{}",
           host_size, PJRT_API_MAJOR, PJRT_API_MINOR);
    }
    const size_t shared_size = std::min(size, host_size);
    std::memcpy(copy, host_args, shared_size);
    body(copy);
    std::memcpy(host_args, copy, shared_size);
    return nullptr;
  } catch (const Error& error) {
    return make_error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return make_error(Code::kResourceExhausted, "the host is out of memory");
  } catch (const std::exception& error) {
    return make_error(Code::kInternal, error.what());
  } catch (...) {
    return make_error(Code::kInternal, "an exception of an unknown type");
  }
}

void give(std::string bytes, const char*& data, size_t& size, PJRT_Storage*& storage, PJRT_StorageDeleter& deleter) {
  const auto owned = std::make_shared<Behind<PJRT_Storage>>(std::move(bytes));
  storage = publish(owned);
  deleter = delete_storage;
  lend(owned->bytes, data, size);
}

void delete_storage(PJRT_Storage* storage) {
  outcome_of([&] { withdraw(storage); });
}

}  // namespace pumice::plugin
