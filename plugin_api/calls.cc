// PJRT_LoadedExecutable_Execute: one call on each of an executable's devices.
#include "plugin_api/executable_handles.h"
#include "plugin_api/guard.h"
#include "plugin_api/host_transfers.h"
#include "runtime/group/meeting.h"
#include "runtime/group/open_group.h"

namespace pumice::plugin {
namespace {

struct DeviceCall {
  std::vector<Buffer*> arguments;
  Dims kept;
  Links links;
};

std::span<const int64_t> kept_arguments(const PJRT_ExecuteOptions* options) {
  if (!options || options->struct_size < sizeof(PJRT_ExecuteOptions)) return {};
  return list(options->non_donatable_input_indices, options->num_non_donatable_input_indices);
}

DeviceCall call_on(const PJRT_LoadedExecutable_Execute_Args& args, size_t device) {
  const std::span kept = kept_arguments(args.options);
  DeviceCall call{.kept = {kept.begin(), kept.end()}, .links = {host_channels(args.options, device)}};
  if (args.num_args == 0) return call;
  for (const PJRT_Buffer* handle : list((&deref(args.argument_lists))[device], args.num_args)) {
    const Behind<PJRT_Buffer>& buffer = behind(handle);
    if (!buffer.may_be_donated()) call.kept.push_back(std::ssize(call.arguments));
    call.arguments.push_back(buffer.runtime.get());
  }
  return call;
}

std::span<PJRT_Buffer*> output_list(const Behind<PJRT_LoadedExecutable>& handle,
                                    const PJRT_LoadedExecutable_Execute_Args& args, size_t device) {
  const size_t count = handle.program->plan.result_shapes.size();
  return list(count ? (&deref(args.output_lists))[device] : nullptr, count);
}

void check_devices(const Behind<PJRT_LoadedExecutable>& handle, const PJRT_LoadedExecutable_Execute_Args& args) {
  const std::string& name = handle.program->plan.name;
  if (args.execute_device) behind(args.execute_device);
  if (handle.devices.empty() && (args.num_devices > 0 || args.execute_device)) {
    fail(Code::kInvalidArgument, "{} is compiled for devices of other processes alone", name);
  }
  if (handle.devices.size() > 1 && (args.num_devices != handle.devices.size() || args.execute_device)) {
    fail(Code::kInvalidArgument, "{} runs on {} devices at once, and needs a list of arguments for each", name,
         handle.devices.size());
  }
  if (args.num_devices != handle.devices.size() || (args.execute_device && args.execute_device != handle.devices[0])) {
    fail(Code::kInvalidArgument, "{} is compiled for {} alone", name, handle.own_devices[0]->description.name);
  }
}

// Null for a program that talks to no device. Except in a module group, the members are its devices, by number.
std::shared_ptr<Meeting> meeting_of(const Behind<PJRT_LoadedExecutable>& handle, const Executable& first) {
  if (handle.program->is_stage()) {
    const Plan& plan = first.plan();
    if (plan.devices == 1) return meeting_for_stage(plan.name, first.device());
    fail(Code::kUnimplemented, "{} has a send or a recv, and so must be compiled for one device, not {}", plan.name,
         plan.devices);
  }
  if (!first.has_exchanges()) return nullptr;
  auto meeting = std::make_shared<Meeting>();
  Dims ids;
  for (const Behind<PJRT_Device>* device : handle.assignment) {
    meeting->join(device->description.name);
    ids.push_back(device->description.id);
  }
  if (handle.cluster) handle.cluster->extend(meeting, ids);
  return meeting;
}

}  // namespace

std::vector<Execution> start_call(const Behind<PJRT_LoadedExecutable>& handle,
                                  const PJRT_LoadedExecutable_Execute_Args& args,
                                  std::span<const ProfileListener> listeners) {
  const std::shared_ptr<const std::vector<Executable>> executables = handle.executables();
  if (!executables) fail(Code::kInvalidArgument, "the executable has been deleted");
  check_devices(handle, args);
  if (executables->empty()) return {};
  const std::shared_ptr<Meeting> meeting = meeting_of(handle, executables->front());
  const bool is_stage = handle.program->is_stage();

  // All are checked first, so that a call which one device refuses takes no argument.
  std::vector<DeviceCall> calls;
  const Outcome refusal = outcome_of([&] {
    for (const Executable& executable : *executables) {
      const size_t k = calls.size();
      output_list(handle, args, k);
      calls.push_back(call_on(args, k));
      calls[k].links.meeting = meeting;
      calls[k].links.member = executable.device_number();
      if (executables->size() > 1 || is_stage) executable.check(calls[k].arguments, calls[k].kept, calls[k].links);
    }
  });
  if (refusal && meeting && !is_stage) meeting->fail_all(*refusal);  // Other processes may have started.
  if (refusal) throw *refusal;
  if (is_stage) {
    calls[0].links.member =
        add_stage(fmt::format("{} on {}", handle.program->plan.name, handle.own_devices[0]->description.name),
                  handle.own_devices[0]->runtime(), handle.program->compilation.outline);
  }
  std::vector<Execution> executions;
  const Outcome failure = outcome_of([&] {
    for (size_t k = 0; k < calls.size(); ++k) {
      executions.push_back(handle.observers[k].execute((*executables)[k], calls[k].arguments, calls[k].kept,
                                                       calls[k].links,
                                                       listeners.empty() ? ProfileListener() : listeners[k]));
    }
  });
  if (failure && meeting) meeting->fail_all(*failure);
  if (failure) throw *failure;
  return executions;
}

void give_results(const Behind<PJRT_LoadedExecutable>& handle, const PJRT_LoadedExecutable_Execute_Args& args,
                  std::vector<Execution> executions) {
  for (size_t device = 0; device < executions.size(); ++device) {
    const std::span<PJRT_Buffer*> outputs = output_list(handle, args, device);
    for (size_t k = 0; k < outputs.size(); ++k) {
      Behind<PJRT_Memory>& memory = handle.own_devices[device]->memory(space_at(handle.program->plan.result_spaces, k));
      outputs[k] = publish_buffer(memory, std::move(executions[device].results[k]));
    }
    if (args.device_complete_events) args.device_complete_events[device] = publish_event(executions[device].done);
  }
}

}  // namespace pumice::plugin
