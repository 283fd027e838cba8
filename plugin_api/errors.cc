#include <new>

#include "plugin_api/guard.h"
#include "plugin_api/tables.h"
#include "runtime/event.h"

namespace pumice::plugin {

template <>
struct Behind<PJRT_Error> {
  static constexpr std::string_view kKind = "an error";
  Behind(Code code, std::string_view text) : code(code), text(text) {}
  const Code code;
  const std::string text;
};

namespace {

void destroy(PJRT_Error* error);
void get_message(const PJRT_Error* error, const char** data, size_t* size);
PJRT_Error_Code get_code(const PJRT_Error* error);
void visit_no_payloads(const PJRT_Error*, PJRT_Error_PayloadVisitor, void*) {}

constexpr PJRT_Error_FunctionTable kFunctions = {sizeof(kFunctions), sizeof(PJRT_Error), nullptr,          destroy,
                                                 get_message,        get_code,           visit_no_payloads};

PJRT_Error out_of_memory{&kFunctions};  // For when not even an error can be allocated.

struct Failure {
  Code code;
  std::string_view message;
};

Failure failure_behind(const PJRT_Error* error) {
  if (error == &out_of_memory) return {Code::kResourceExhausted, "out of memory"};
  return {behind(error).code, behind(error).text};
}

// For the calls that have no way to report a fault.
Failure failure_or_complaint(const PJRT_Error* error) {
  const LookupScope scope;
  Failure failure{Code::kInvalidArgument, "this error has been destroyed, or Pumice never made it"};
  outcome_of([&] { failure = failure_behind(error); });
  return failure;
}

void destroy(PJRT_Error* error) {
  outcome_of([&] { withdraw(error); });
}

void get_message(const PJRT_Error* error, const char** data, size_t* size) {
  lend(failure_or_complaint(error).message, *data, *size);
}

PJRT_Error_Code get_code(const PJRT_Error* error) {
  return static_cast<PJRT_Error_Code>(failure_or_complaint(error).code);
}

template <typename Args>
bool names_an_error(const Args* args) {
  return args && args->struct_size >= sizeof(Args) && args->error;
}

}  // namespace

PJRT_Error* make_error(Code code, std::string_view message) noexcept {
  try {
    return publish(std::make_shared<Behind<PJRT_Error>>(code, message), nullptr, &kFunctions);
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

Code failure_code(PJRT_Error_Code code) {
  return code > PJRT_Error_Code_OK && code <= PJRT_Error_Code_UNAUTHENTICATED ? static_cast<Code>(code)
                                                                              : Code::kInternal;
}

PJRT_Error* callback_error(PJRT_Error_Code code, const char* message, size_t size) {
  return make_error(failure_code(code), {message, message ? size : 0});
}

Error take_error(PJRT_Error* error) {
  const Failure failure = failure_or_complaint(error);
  Error taken(failure.code, std::string(failure.message));
  destroy(error);
  return taken;
}

void serve_errors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* args) {
    if (names_an_error(args)) destroy(args->error);
  };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    if (names_an_error(args)) get_message(args->error, &args->message, &args->message_size);
  };
  serve(api.PJRT_Error_GetCode,
        [](auto& args) { args.code = static_cast<PJRT_Error_Code>(failure_behind(args.error).code); });
  serve(api.PJRT_Error_ForEachPayload, [](auto& args) { failure_behind(args.error); });
}

}  // namespace pumice::plugin
