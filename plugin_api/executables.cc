// What a host can ask of a compiled program.
#include "plugin_api/element_types.h"
#include "plugin_api/executable_handles.h"
#include "plugin_api/guard.h"
#include "plugin_api/layouts.h"
#include "plugin_api/program_listing.h"
#include "plugin_api/tables.h"
#include "runtime/digest.h"

namespace pumice::plugin {
namespace {

// As in XLA, constants count as code. The kernels count with the size of their source.
int64_t code_bytes(const Plan& plan) {
  int64_t bytes = plan.memory.constant_bytes;
  for (const Kernel& kernel : plan.kernels) bytes += static_cast<int64_t>(kernel.text.size());
  return bytes;
}

void report_memory(PJRT_Executable_GetCompiledMemoryStats_Args& args) {
  const Plan& plan = program_of(args.executable).plan;
  const MemoryUse& use = plan.memory;
  const int64_t total = use.argument_bytes + use.result_bytes - use.alias_bytes + use.temp_bytes + use.constant_bytes;
  args = {.struct_size = args.struct_size,
          .extension_start = args.extension_start,
          .executable = args.executable,
          .generated_code_size_in_bytes = code_bytes(plan),
          .argument_size_in_bytes = use.argument_bytes,
          .output_size_in_bytes = use.result_bytes,
          .alias_size_in_bytes = use.alias_bytes,
          .temp_size_in_bytes = use.temp_bytes,
          .host_argument_size_in_bytes = plan.host_memory.argument_bytes,
          .host_output_size_in_bytes = plan.host_memory.result_bytes,
          .host_alias_size_in_bytes = plan.host_memory.alias_bytes,
          .host_temp_size_in_bytes = plan.host_memory.temp_bytes,
          .peak_memory_in_bytes = total,
          .total_size_in_bytes = total,
          .total_allocation_bytes = total};
}

void write_listing(const CompiledProgram& program, PJRT_Program& out) {
  const std::string listing = program_listing(program.compilation);
  if (out.code) {
    if (out.code_size < listing.size()) {
      fail(Code::kInvalidArgument, "the program needs {} bytes, but the host has {}", listing.size(), out.code_size);
    }
    listing.copy(out.code, listing.size());
  }
  out.code_size = listing.size();
  lend(std::string_view("mlir"), out.format, out.format_size);
}

void lend_memory_kinds(const ShapeLists& shapes, const char* const*& kinds, const size_t*& sizes, size_t& count) {
  lend(shapes.memory_kinds, kinds, count);
  sizes = shapes.memory_kind_sizes.data();
}

}  // namespace

ShapeLists::ShapeLists(std::span<const Shape> shapes, std::span<const MemorySpace> spaces,
                       std::span<const ShardingRequest> requests, int64_t partitions) {
  for (const Shape& shape : shapes) {
    const std::string_view kind = space_name(space_at(spaces, types.size()));
    memory_kinds.push_back(kind.data());
    memory_kind_sizes.push_back(kind.size());
    types.push_back(to_pjrt(shape.dtype));
    ranks.push_back(shape.dims.size());
    all_dims.insert(all_dims.end(), shape.dims.begin(), shape.dims.end());
    layouts.push_back(layout_of_rank(shape.dims.size()));
  }
  for (const ShardingRequest& request : requests) owned_shardings.push_back(op_sharding(request, partitions));
  for (const std::string& sharding : owned_shardings) {
    shardings.push_back(sharding.data());
    sharding_sizes.push_back(sharding.size());
  }
}

CompiledProgram::CompiledProgram(Source given, HostOptions read, const DeviceInfo& device)
    : source(std::move(given)),
      fingerprint(digest(PUMICE_VERSION + digest(source.program) + source.compile_options)),
      options(std::move(read)),
      compilation(compile_program(source.program, device, &options)),
      plan(*compilation.plan),
      parameters(plan.parameter_shapes, plan.parameter_spaces, compilation.module.parameter_shardings,
                 options.grid.partitions),
      results(plan.result_shapes, plan.result_spaces, compilation.module.result_shardings, options.grid.partitions) {}

const CompiledProgram& program_of(const PJRT_Executable* handle) { return *behind(handle).program; }

void serve_executables(PJRT_Api& api) {
  serve(api.PJRT_Executable_Destroy, [](auto& args) { withdraw(args.executable); });
  serve(api.PJRT_Executable_Name, [](auto& args) {
    lend(program_of(args.executable).plan.name, args.executable_name, args.executable_name_size);
  });
  serve(api.PJRT_Executable_NumReplicas,
        [](auto& args) { args.num_replicas = program_of(args.executable).options.grid.replicas; });
  serve(api.PJRT_Executable_NumPartitions,
        [](auto& args) { args.num_partitions = program_of(args.executable).options.grid.partitions; });
  serve(api.PJRT_Executable_NumOutputs,
        [](auto& args) { args.num_outputs = program_of(args.executable).results.types.size(); });
  serve(api.PJRT_Executable_OutputElementTypes,
        [](auto& args) { lend(program_of(args.executable).results.types, args.output_types, args.num_output_types); });
  serve(api.PJRT_Executable_OutputDimensions, [](auto& args) {
    const ShapeLists& results = program_of(args.executable).results;
    lend(results.ranks, args.dim_sizes, args.num_outputs);
    args.dims = results.all_dims.data();
  });
  serve(api.PJRT_Executable_ParameterMemoryKinds, [](auto& args) {
    lend_memory_kinds(program_of(args.executable).parameters, args.memory_kinds, args.memory_kind_sizes,
                      args.num_parameters);
  });
  serve(api.PJRT_Executable_OutputMemoryKinds, [](auto& args) {
    lend_memory_kinds(program_of(args.executable).results, args.memory_kinds, args.memory_kind_sizes, args.num_outputs);
  });
  serve(api.PJRT_Executable_SizeOfGeneratedCodeInBytes,
        [](auto& args) { args.size_in_bytes = code_bytes(program_of(args.executable).plan); });
  serve(api.PJRT_Executable_Serialize, [](auto& args) {
    const CompiledProgram& program = program_of(args.executable);
    give(serialize(program.source, behind(args.executable).device.runtime().cached_binaries(program.plan.kernels)),
         args.serialized_bytes, args.serialized_bytes_size, args.serialized_executable,
         args.serialized_executable_deleter);
  });
  serve(api.PJRT_Executable_OptimizedProgram, [](auto& args) {
    const CompiledProgram& program = program_of(args.executable);
    write_listing(program, deref(args.program));
  });
  serve(api.PJRT_Executable_Fingerprint, [](auto& args) {
    lend(program_of(args.executable).fingerprint, args.executable_fingerprint, args.executable_fingerprint_size);
  });
  serve<offsetof(PJRT_Executable_GetCompiledMemoryStats_Args, host_generated_code_size_in_bytes)>(
      api.PJRT_Executable_GetCompiledMemoryStats, [](auto& args) { report_memory(args); });
}

// Null lists say that the program has one partition.
void serve_shardings(PJRT_Shardings_Extension& extension) {
  serve(extension.PJRT_Shardings_PJRT_Executable_ParameterShardings, [](auto& args) {
    const ShapeLists& parameters = program_of(args.executable).parameters;
    lend(parameters.shardings, args.shardings, args.num_parameters);
    args.sharding_sizes = parameters.sharding_sizes.data();
  });
  serve(extension.PJRT_Shardings_PJRT_Executable_OutputShardings, [](auto& args) {
    const ShapeLists& results = program_of(args.executable).results;
    lend(results.shardings, args.shardings, args.num_outputs);
    args.sharding_sizes = results.sharding_sizes.data();
  });
}

}  // namespace pumice::plugin
