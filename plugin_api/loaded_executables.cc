// Compiling for devices, and loading there.
#include "plugin_api/compile_options.h"
#include "plugin_api/executable_handles.h"
#include "plugin_api/guard.h"
#include "plugin_api/tables.h"
#include "runtime/system.h"

namespace pumice::plugin {
namespace {

// Cards of different kinds each get a plan of their own. The exchanges in those are the same.
PJRT_LoadedExecutable* load(const Behind<PJRT_Client>& client, const Source& source, const KernelBinaries& known = {}) {
  const HostOptions options = read_compile_options(source.compile_options);
  auto handle = std::make_shared<Behind<PJRT_LoadedExecutable>>();
  for (int64_t id : options.device_ids) handle->assignment.push_back(&client.device_with_id(id));

  std::map<std::string, std::shared_ptr<const CompiledProgram>> by_kind;
  const auto program_for = [&](const Behind<PJRT_Device>& device) {
    auto& program = by_kind[device.description.kind + device.profiled().label().driver];
    if (!program) program = std::make_shared<const CompiledProgram>(source, options, device.runtime().info());
    return program;
  };
  auto executables = std::make_shared<std::vector<Executable>>();
  const int partitions = static_cast<int>(options.grid.partitions);
  for (int number = 0; number < handle->assignment.size(); ++number) {
    Behind<PJRT_Device>& device = *handle->assignment[number];
    if (!device.if_local) continue;
    const std::shared_ptr<const CompiledProgram> program = program_for(device);
    executables->emplace_back(device.runtime(), program->compilation.plan, known, number);
    handle->devices.push_back(device.handle);
    handle->own_devices.push_back(&device);
    handle->logical_ids.push_back({number / partitions, number % partitions});
    handle->observers.emplace_back(device.profiled(), program->compilation.plan, environment("PUMICE_PROFILE"));
  }
  handle->compiled_for = &behind(handle->devices.empty() ? client.local_devices[0] : handle->devices[0]);
  handle->program = program_for(*handle->compiled_for);
  handle->cluster = client.cluster.get();
  handle->set_executables(std::move(executables));
  return publish(handle, client.handle);
}

PJRT_LoadedExecutable* compile_and_load(const PJRT_Client_Compile_Args& args) {
  const Behind<PJRT_Client>& client = behind(args.client);
  const PJRT_Program& given = deref(args.program);
  if (const std::string_view format = text(given.format, given.format_size); format != "mlir") {
    fail(Code::kUnimplemented, "Pumice reads StableHLO, whose format is \"mlir\", and not \"{}\"", format);
  }
  return load(client, {std::string(text(given.code, given.code_size)),
                       std::string(text(args.compile_options, args.compile_options_size))});
}

PJRT_LoadedExecutable* deserialize_and_load(const PJRT_Executable_DeserializeAndLoad_Args& args) {
  const Behind<PJRT_Client>& client = behind(args.client);
  StoredExecutable stored = deserialize(text(args.serialized_executable, args.serialized_executable_size));
  if (args.overridden_serialized_compile_options && args.overridden_serialized_compile_options_size > 0) {
    stored.source.compile_options.assign(args.overridden_serialized_compile_options,
                                         args.overridden_serialized_compile_options_size);
  }
  return load(client, stored.source, stored.kernels);
}

}  // namespace

void serve_loaded_executables(PJRT_Api& api) {
  serve(api.PJRT_Client_Compile, [](auto& args) { args.executable = compile_and_load(args); });
  serve<offsetof(PJRT_Executable_DeserializeAndLoad_Args, overridden_serialized_compile_options)>(
      api.PJRT_Executable_DeserializeAndLoad, [](auto& args) { args.loaded_executable = deserialize_and_load(args); });
  serve(api.PJRT_LoadedExecutable_Execute, [](auto& args) {
    const Behind<PJRT_LoadedExecutable>& loaded = behind(args.executable);
    give_results(loaded, args, start_call(loaded, args));
  });
  serve(api.PJRT_LoadedExecutable_Destroy, [](auto& args) { withdraw(args.executable); });
  serve(api.PJRT_LoadedExecutable_Delete, [](auto& args) { behind(args.executable).set_executables(nullptr); });
  serve(api.PJRT_LoadedExecutable_IsDeleted,
        [](auto& args) { args.is_deleted = !behind(args.executable).executables(); });
  serve(api.PJRT_LoadedExecutable_GetExecutable, [](auto& args) {
    const Behind<PJRT_LoadedExecutable>& loaded = behind(args.loaded_executable);
    args.executable = publish(std::make_shared<Behind<PJRT_Executable>>(loaded.program, *loaded.compiled_for),
                              loaded.compiled_for->description.client);
  });
  serve(api.PJRT_LoadedExecutable_Fingerprint, [](auto& args) {
    lend(behind(args.executable).program->fingerprint, args.executable_fingerprint, args.executable_fingerprint_size);
  });
  serve(api.PJRT_LoadedExecutable_AddressableDevices, [](auto& args) {
    lend(behind(args.executable).devices, args.addressable_devices, args.num_addressable_devices);
  });
  serve(api.PJRT_LoadedExecutable_AddressableDeviceLogicalIds, [](auto& args) {
    lend(behind(args.executable).logical_ids, args.addressable_device_logical_ids,
         args.num_addressable_device_logical_ids);
  });
  serve(api.PJRT_LoadedExecutable_GetDeviceAssignment, [](auto& args) {
    give(device_assignment(behind(args.executable).program->options), args.serialized_bytes, args.serialized_bytes_size,
         args.serialized_device_assignment, args.serialized_device_assignment_deleter);
  });
}

}  // namespace pumice::plugin
