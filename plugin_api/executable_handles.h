// The handles of compiled programs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plugin_api/compilation.h"
#include "plugin_api/handles.h"
#include "plugin_api/serialization.h"
#include "runtime/executable.h"
#include "runtime/profile/observer.h"

namespace pumice::plugin {

// The parameters or the results of a program, as the parallel lists that PJRT asks for.
struct ShapeLists {
  ShapeLists(std::span<const Shape> shapes, std::span<const MemorySpace> spaces,
             std::span<const ShardingRequest> requests, int64_t partitions);
  ShapeLists(const ShapeLists&) = delete;

  std::vector<PJRT_Buffer_Type> types;
  std::vector<size_t> ranks;
  Dims all_dims;
  std::vector<const char*> memory_kinds;
  std::vector<size_t> memory_kind_sizes;
  std::vector<PJRT_Layouts_MemoryLayout*> layouts;
  std::vector<std::string> owned_shardings;  // None with one partition.
  std::vector<const char*> shardings;
  std::vector<size_t> sharding_sizes;
};

// What is known of a program without its device.
struct CompiledProgram {
  CompiledProgram(Source given, HostOptions read, const DeviceInfo& device);

  bool is_stage() const { return !compilation.outline->empty(); }  // Of a module group.

  const Source source;
  const std::string fingerprint;
  const HostOptions options;
  const Compilation compilation;
  const Plan& plan;
  const ShapeLists parameters;
  const ShapeLists results;
};

const CompiledProgram& program_of(const PJRT_Executable* handle);

template <>
struct Behind<PJRT_LoadedExecutable>;

// The two halves of PJRT_LoadedExecutable_Execute. With `listeners`, one for each device, the call is profiled.
std::vector<Execution> start_call(const Behind<PJRT_LoadedExecutable>& handle,
                                  const PJRT_LoadedExecutable_Execute_Args& args,
                                  std::span<const ProfileListener> listeners = {});
void give_results(const Behind<PJRT_LoadedExecutable>& handle, const PJRT_LoadedExecutable_Execute_Args& args,
                  std::vector<Execution> executions);

template <>
struct Behind<PJRT_Executable> {
  static constexpr std::string_view kKind = "an executable";
  Behind(std::shared_ptr<const CompiledProgram> program, Behind<PJRT_Device>& device)
      : program(std::move(program)), device(device) {}

  const std::shared_ptr<const CompiledProgram> program;
  Behind<PJRT_Device>& device;  // That it is compiled for.
  std::mutex mutex;
  std::vector<PJRT_NamedValue> costs;  // Made when they are first asked for.
};

template <>
struct Behind<PJRT_LoadedExecutable> {
  static constexpr std::string_view kKind = "a loaded executable";
  using Executables = std::shared_ptr<const std::vector<Executable>>;

  // Null once deleted.
  Executables executables() const {
    const std::lock_guard lock(mutex_);
    return executables_;
  }
  void set_executables(Executables executables) {
    const std::lock_guard lock(mutex_);
    executables_.swap(executables);
  }

  std::shared_ptr<const CompiledProgram> program;
  Behind<PJRT_Device>* compiled_for = nullptr;  // Its first device in this process, or with none the process's first.
  Cluster* cluster = nullptr;
  std::vector<Behind<PJRT_Device>*> assignment;  // By device number.

  // These have an entry for each device of this process that it runs on.
  std::vector<Behind<PJRT_Device>*> own_devices;
  std::vector<PJRT_Device*> devices;
  std::vector<PJRT_LogicalDeviceIds> logical_ids;
  std::vector<Observer> observers;

 private:
  mutable std::mutex mutex_;
  Executables executables_;
};

}  // namespace pumice::plugin
