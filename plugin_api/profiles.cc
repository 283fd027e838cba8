// Profile counters in Pumice's extension, and PJRT's cost analysis.
#include <fmt/format.h>

#include "plugin_api/executable_handles.h"
#include "plugin_api/guard.h"
#include "plugin_api/tables.h"
#include "runtime/group/open_group.h"
#include "runtime/profile/call_cost.h"

namespace pumice::plugin {
namespace {

void execute_profiled(const Pumice_ExecuteProfiled_Args& args) {
  const PJRT_LoadedExecutable_Execute_Args& call = deref(args.execute);
  if (call.struct_size < sizeof call) {
    fail(Code::kInvalidArgument, "the struct_size of `execute` is {}, which is too small", call.struct_size);
  }
  const Behind<PJRT_LoadedExecutable>& loaded = behind(call.executable);
  const Plan& plan = loaded.program->plan;
  if (loaded.program->is_stage()) {
    fail(Code::kFailedPrecondition,
         "ExecuteProfiled waits for its call, so it cannot start {}, a stage of a module group. Use BeginCapture",
         plan.name);
  }
  const size_t slots = plan.slots.size(), devices = loaded.devices.size();
  if (args.num_counters != slots * devices) {
    fail(Code::kInvalidArgument, "{} has {} counters{}, but the buffer has {}", plan.name, slots,
         devices > 1 ? fmt::format(" on each of {} devices", devices) : "", args.num_counters);
  }
  const std::span counters = list(args.counters, args.num_counters);
  const auto measured = std::make_shared<std::vector<Counters>>(devices);  // Other devices run on after one has failed.
  std::vector<ProfileListener> listeners;
  for (size_t k = 0; k < devices; ++k) {
    listeners.emplace_back([measured, k](const CallProfile& profile) { (*measured)[k] = profile.counters; });
  }
  std::vector<Execution> executions = start_call(loaded, call, listeners);
  for (const Execution& execution : executions) {
    if (const Outcome& failure = execution.done.wait()) throw *failure;
  }
  for (size_t k = 0; k < devices; ++k) {
    add_to(counters.subspan(k * slots, slots), (*measured)[k].nanoseconds);
    if (args.executions) add_to({args.executions + k * slots, slots}, (*measured)[k].executions);
  }
  give_results(loaded, call, std::move(executions));
}

void print_profile(Pumice_PrintProfile_Args& args) {
  give(profile_table(text(args.data, args.data_size), list(args.counters, args.num_counters),
                     list(args.executions, args.executions ? args.num_counters : 0)),
       args.text, args.text_size, args.storage, args.deleter);
}

PJRT_NamedValue property(std::string_view name, double value) {
  return {.struct_size = sizeof(PJRT_NamedValue),
          .name = name.data(),
          .name_size = name.size(),
          .type = PJRT_NamedValue_kFloat,
          .value = {.float_value = static_cast<float>(value)},
          .value_size = 1};
}

// The names are XLA's.
std::vector<PJRT_NamedValue> cost_properties(const Plan& plan, ProfiledDevice& device) {
  const CallCost cost =
      call_cost(plan, device.has_timestamps() ? std::optional(device.calibration().peak) : std::nullopt);
  std::vector properties = {property("flops", cost.effort.flops()),
                            property("transcendentals", cost.effort.transcendentals),
                            property("bytes accessed", cost.effort.bytes)};
  if (device.has_timestamps()) properties.push_back(property("optimal_seconds", cost.optimal_seconds));
  return properties;
}

}  // namespace

void serve_profiles(Pumice_Extension& extension) {
  serve(extension.CounterCount,
        [](auto& args) { args.num_counters = behind(args.executable).program->plan.slots.size(); });
  serve(extension.ProfileData, [](auto& args) {
    const std::vector<Observer>& observers = behind(args.executable).observers;
    if (observers.empty()) fail(Code::kInvalidArgument, "the executable is for devices of other processes alone");
    const ProfileSubject subject = observers[0].subject();
    answer(args.report, profile_document(subject, zero_counters(*subject.plan)));
  });
  serve(extension.ExecuteProfiled, [](auto& args) { execute_profiled(args); });
  serve(extension.PrintProfile, [](auto& args) { print_profile(args); });
  serve(extension.BeginCapture, [](auto&) { begin_capture(); });
  serve(extension.EndCapture, [](auto& args) {
    if (has_waiting_stages())
      fail(Code::kFailedPrecondition, "EndCapture waits for the stages, so EndGroup must come first");
    answer(args.report, fmt::format(R"({{"version":1,"profiles":[{}]}})", fmt::join(end_capture(), ",")));
  });
}

void serve_cost_analysis(PJRT_Api& api) {
  serve(api.PJRT_Executable_GetCostAnalysis, [](auto& args) {
    Behind<PJRT_Executable>& handle = behind(args.executable);
    const std::lock_guard lock(handle.mutex);
    if (handle.costs.empty()) handle.costs = cost_properties(handle.program->plan, handle.device.profiled());
    lend(handle.costs, args.properties, args.num_properties);
  });
}

}  // namespace pumice::plugin
