#include <memory>
#include <new>

#include "plugin_api/guard.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

struct Failure : PJRT_Error {
  Code code;
  std::string message;
};

const Failure& failure(const PJRT_Error* error) { return *static_cast<const Failure*>(error); }

void destroy(PJRT_Error* error);
void get_message(const PJRT_Error* error, const char** data, size_t* size) {
  lend(failure(error).message, *data, *size);
}
PJRT_Error_Code get_code(const PJRT_Error* error) { return static_cast<PJRT_Error_Code>(failure(error).code); }
void visit_no_payloads(const PJRT_Error*, PJRT_Error_PayloadVisitor, void*) {}

constexpr PJRT_Error_FunctionTable kFunctions = {sizeof(kFunctions), sizeof(PJRT_Error), nullptr,          destroy,
                                                 get_message,        get_code,           visit_no_payloads};

// For when not even an error can be allocated.
Failure out_of_memory{{&kFunctions}, Code::kResourceExhausted, "out of memory"};

void destroy(PJRT_Error* error) {
  if (error != &out_of_memory) delete static_cast<Failure*>(error);
}

// The check of the two calls that have no way to report a fault.
template <typename Args>
bool names_an_error(const Args* args) {
  return args && args->struct_size >= sizeof(Args) && args->error;
}

}  // namespace

PJRT_Error* make_error(Code code, std::string_view message) noexcept {
  try {
    return new Failure{{&kFunctions}, code, std::string(message)};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

PJRT_Error* callback_error(PJRT_Error_Code code, const char* message, size_t size) {
  const Code known = code == PJRT_Error_Code_OK ? Code::kInternal : static_cast<Code>(code);
  return make_error(known, {message, message ? size : 0});
}

Error take_error(PJRT_Error* error) {
  const std::unique_ptr<PJRT_Error, void (*)(PJRT_Error*)> owned(error, destroy);
  return {failure(error).code, failure(error).message};
}

void serve_errors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* args) {
    if (names_an_error(args)) destroy(args->error);
  };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    if (names_an_error(args)) get_message(args->error, &args->message, &args->message_size);
  };
  serve(api.PJRT_Error_GetCode, [](auto& args) { args.code = get_code(&deref(args.error)); });
  serve(api.PJRT_Error_ForEachPayload, [](auto& args) { deref(args.error); });
}

}  // namespace pumice::plugin
