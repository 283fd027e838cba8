#include "plugin_api/rendezvous.h"

#include <limits>

#include "plugin_api/guard.h"

namespace pumice::plugin {
namespace {

PJRT_CallbackError make_store_error = callback_error;

[[noreturn]] void fail_in_store(const Error& error) {
  fail(Code::kUnavailable, "the coordinator's key-value store failed: {}", error.what());
}

Store::Put store_put(PJRT_KeyValuePutCallback callback, void* user_arg) {
  return [=](const std::string& key, const std::string& value) {
    PJRT_KeyValuePutCallback_Args args{sizeof(args), nullptr,      key.data(),        key.size(),
                                       value.data(), value.size(), &make_store_error, user_arg};
    if (PJRT_Error* error = callback(&args)) fail_in_store(take_error(error));
  };
}

Store::Get store_get(PJRT_KeyValueGetCallback callback, void* user_arg) {
  return [=](const std::string& key, std::chrono::milliseconds timeout) -> std::optional<std::string> {
    const int milliseconds = static_cast<int>(std::min<int64_t>(timeout.count(), std::numeric_limits<int>::max()));
    PJRT_KeyValueGetCallback_Args args{sizeof(args), nullptr,           key.data(), key.size(),
                                       milliseconds, &make_store_error, user_arg};
    if (PJRT_Error* given = callback(&args)) {
      const Error error = take_error(given);
      if (error.code() == Code::kDeadlineExceeded) return std::nullopt;
      fail_in_store(error);
    }
    std::string value(text(args.value, args.value_size));
    if (args.value_deleter_callback) args.value_deleter_callback(args.value);
    return value;
  };
}

int64_t count_client(std::string_view platform, int64_t process) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, int64_t>, int64_t> clients_so_far;
  const std::lock_guard lock(mutex);
  return clients_so_far[{std::string(platform), process}]++;
}

}  // namespace

Rendezvous rendezvous_of(const PJRT_Client_Create_Args& args, std::string_view platform, int64_t process,
                         int64_t processes) {
  if (process < 0 || process >= processes || processes > std::numeric_limits<int>::max()) {
    fail(Code::kInvalidArgument, "the option `node_id` is {}, but `num_nodes` is {}", process, processes);
  }
  if (!args.kv_get_callback || !args.kv_put_callback) {
    fail(Code::kInvalidArgument, "a client of {} processes needs the key-value callbacks", processes);
  }
  const Store store(store_put(args.kv_put_callback, args.kv_put_user_arg),
                    store_get(args.kv_get_callback, args.kv_get_user_arg));
  return {store.under(fmt::format("pumice/platform-{}/{}", platform, count_client(platform, process))),
          static_cast<int>(process), static_cast<int>(processes)};
}

}  // namespace pumice::plugin
