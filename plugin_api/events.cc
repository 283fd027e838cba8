#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {
namespace {

void await(const Event& event) {
  if (const Outcome& error = event.wait()) throw *error;
}

void report_error(const Event& event) {
  if (!event.is_ready()) fail(Code::kFailedPrecondition, "an event has no outcome until it is ready");
  await(event);
}

void call_when_ready(const PJRT_Event_OnReady_Args& args) {
  const Event& event = behind(args.event).event;
  event.on_ready([callback = &deref(args.callback), data = args.user_arg](const Outcome& error) {
    const CallbackScope scope;
    callback(error ? make_error(error->code(), error->what()) : nullptr, data);
  });
}

void set(const PJRT_Event_Set_Args& args) {
  const Behind<PJRT_Event>& target = behind(args.event);
  if (!target.is_the_hosts) fail(Code::kInvalidArgument, "only an event from PJRT_Event_Create can be set");
  if (target.event.is_ready()) fail(Code::kFailedPrecondition, "the event has already been set");
  if (args.error_code == PJRT_Error_Code_OK) return target.event.fire();
  target.event.fire(
      Error(failure_code(args.error_code), std::string(text(args.error_message, args.error_message_size))));
}

void destroy_event(const PJRT_Event* handle) {
  const auto ended = withdraw(handle);
  if (ended && ended->is_the_hosts)
    ended->event.fire(Error(Code::kCancelled, "the event was destroyed before it was set"));
}

}  // namespace

PJRT_Event* publish_event(Event event) {
  return publish(std::make_shared<Behind<PJRT_Event>>(std::move(event), false));
}

void serve_events(PJRT_Api& api) {
  serve(api.PJRT_Event_Create,
        [](auto& args) { args.event = publish(std::make_shared<Behind<PJRT_Event>>(Event(), true)); });
  serve(api.PJRT_Event_Set, [](auto& args) { set(args); });
  serve(api.PJRT_Event_Destroy, [](auto& args) { destroy_event(args.event); });
  serve(api.PJRT_Event_IsReady, [](auto& args) { args.is_ready = behind(args.event).event.is_ready(); });
  serve(api.PJRT_Event_Error, [](auto& args) { report_error(behind(args.event).event); });
  serve(api.PJRT_Event_Await, [](auto& args) { await(behind(args.event).event); });
  serve(api.PJRT_Event_OnReady, [](auto& args) { call_when_ready(args); });
}

}  // namespace pumice::plugin
