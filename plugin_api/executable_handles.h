// The handles of compiled programs.
#pragma once

#include <atomic>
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
  std::vector<PJRT_Layouts_MemoryLayout> owned_layouts;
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
  const HostOptions options;
  const Compilation compilation;
  const Plan& plan;
  const ShapeLists parameters;
  const ShapeLists results;
};

const CompiledProgram& program_of(const PJRT_Executable* handle);

// The two halves of PJRT_LoadedExecutable_Execute. With `listeners`, one for each device, the call is profiled.
std::vector<Execution> start_call(const PJRT_LoadedExecutable_Execute_Args& args,
                                  std::span<const ProfileListener> listeners = {});
void give_results(const PJRT_LoadedExecutable_Execute_Args& args, std::vector<Execution> executions);

}  // namespace pumice::plugin

struct PJRT_Executable {
  std::shared_ptr<const pumice::plugin::CompiledProgram> program;
  PJRT_Device* device;  // That it is compiled for.
  std::mutex mutex;
  std::vector<PJRT_NamedValue> costs;  // Made when they are first asked for.
};

struct PJRT_LoadedExecutable {
  std::shared_ptr<const pumice::plugin::CompiledProgram> program;
  PJRT_Device* compiled_for = nullptr;  // Its first device in this process, or with none the process's first.
  pumice::Cluster* cluster = nullptr;
  std::vector<PJRT_Device*> assignment;  // By device number.

  // These have an entry for each device of this process that it runs on.
  std::vector<PJRT_Device*> devices;
  std::vector<PJRT_LogicalDeviceIds> logical_ids;
  std::vector<pumice::Observer> observers;
  std::atomic<std::shared_ptr<const std::vector<pumice::Executable>>> runtime;  // Null once deleted.
};
