// PJRT's profiler extension, through which jax.profiler.trace gets a timeline.
#include "plugin_api/guard.h"
#include "plugin_api/tables.h"
#include "runtime/profile/trace.h"

namespace pumice::plugin {

template <>
struct Behind<PLUGIN_Profiler> {
  static constexpr std::string_view kKind = "a profiler";
  std::shared_ptr<Trace> trace = std::make_shared<Trace>();
  std::string collected;
};

namespace {

// Hosts leave the `struct_size` of these calls unset, so the guard gets a struct of its own around theirs.
template <typename Args, typename Body>
void serve_unsized(PJRT_Error* (*&slot)(Args*), Body) {
  slot = [](Args* host_args) {
    struct Sized {
      size_t struct_size;
      Args* args;
    } sized{sizeof(Sized), host_args}, copy{};
    return guard(&sized, &copy, sizeof copy, sizeof copy,
                 [](void* given) { Body()(deref(static_cast<Sized*>(given)->args)); });
  };
}

// A host that gives no buffer borrows the profiler's. One that does has learnt the size that way.
void collect(PLUGIN_Profiler_CollectData_Args& args) {
  Behind<PLUGIN_Profiler>& profiler = behind(args.profiler);
  if (args.buffer) {
    profiler.collected.copy(reinterpret_cast<char*>(args.buffer), profiler.collected.size());
  } else {
    profiler.collected = profiler.trace->xspace();
    args.buffer = reinterpret_cast<uint8_t*>(profiler.collected.data());
  }
  args.buffer_size_in_bytes = profiler.collected.size();
}

}  // namespace

void serve_tracing(PLUGIN_Profiler_Api& api) {
  api.error_destroy = [](PLUGIN_Profiler_Error_Destroy_Args* args) {
    if (args && args->error) args->error->vtable->destroy(args->error);
  };
  api.error_message = [](PLUGIN_Profiler_Error_Message_Args* args) {
    if (args && args->error) args->error->vtable->message(args->error, &args->message, &args->message_size);
  };
  serve_unsized(api.error_get_code, [](auto& args) { args.code = deref(args.error).vtable->get_code(args.error); });
  serve_unsized(api.create, [](auto& args) { args.profiler = publish(std::make_shared<Behind<PLUGIN_Profiler>>()); });
  serve_unsized(api.destroy, [](auto& args) {
    if (const auto ended = withdraw(args.profiler)) ended->trace->stop();
  });
  serve_unsized(api.start, [](auto& args) { behind(args.profiler).trace->start(); });
  serve_unsized(api.stop, [](auto& args) { behind(args.profiler).trace->stop(); });
  serve_unsized(api.collect_data, [](auto& args) { collect(args); });
}

}  // namespace pumice::plugin
