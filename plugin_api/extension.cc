// Pumice's own extension: include/pumice_extension.h.
#include <deque>
#include <filesystem>

#include "compiler/dump.h"
#include "graph/read.h"
#include "plugin_api/backends.h"
#include "plugin_api/executable_handles.h"
#include "plugin_api/guard.h"
#include "plugin_api/handover.h"
#include "plugin_api/reports.h"
#include "plugin_api/tables.h"
#include "runtime/group/open_group.h"
#include "runtime/system.h"

namespace pumice::plugin {
namespace {

// Gives `use` the program's code, and has the errors that it throws name the program.
template <typename Use>
auto with_code(const Pumice_Program& program, Use use) {
  if (program.struct_size < sizeof(Pumice_Program)) {
    fail(Code::kInvalidArgument, "a Pumice_Program's struct_size of {} is too small", program.struct_size);
  }
  const std::string_view name = &deref(program.name);
  try {
    return use(text(program.code, program.code_size));
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", name, error.what());
  }
}

Compilation compile_named(const Pumice_Program& program, const DeviceInfo& device) {
  return with_code(program, [&](std::string_view code) { return compile_program(code, device); });
}

std::string analyze(const Pumice_Analyze_Args& args) {
  const DeviceInfo device = device_for_target(&deref(args.target));
  std::vector<Compilation> compilations;
  std::vector<GroupMember> members;
  for (const Pumice_Program* program : list(args.programs, args.num_programs)) {
    compilations.push_back(compile_named(deref(program), device));
    members.push_back({program->name, compilations.back().outline.get()});
  }
  return analysis_report(compilations, analyse_group(std::move(members)), device);
}

void check_group(const Pumice_CheckGroup_Args& args) {
  std::deque<ModuleOutline> outlines;
  std::vector<GroupMember> members;
  for (const Pumice_Program* program : list(args.programs, args.num_programs)) {
    outlines.push_back(
        with_code(deref(program), [](std::string_view code) { return outline_of(read_module(code, std::nullopt)); }));
    members.push_back({program->name, &outlines.back()});
  }
  analyse_group(std::move(members));
}

std::string write_kernels(const Pumice_WriteKernels_Args& args) {
  const DeviceInfo device = device_for_target(&deref(args.target));
  const Backend& backend = backend_for(device.target);
  const std::shared_ptr<const Plan> plan = compile_named(deref(args.program), device).plan;

  const std::filesystem::path directory = &deref(args.directory);
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) fail(Code::kFailedPrecondition, "cannot make the folder {}: {}", directory.string(), error.message());

  std::vector<std::string> names;
  std::vector<std::pair<std::string, const Kernel*>> stems;
  for (const Kernel& kernel : plan->kernels)
    stems.emplace_back(fmt::format("kernel-{}-{}", stems.size(), safe_file_name(kernel.name)), &kernel);
  for (size_t number = 0; environment_flag("PUMICE_TEST_VARIANTS") && number < plan->variants.size(); ++number) {
    for (size_t k = 1; k < plan->variants[number].size(); ++k)
      stems.emplace_back(fmt::format("variant-{}-{}", number, k), &plan->variants[number][k].kernel);
  }
  for (const auto& named : stems) {
    const std::string& stem = named.first;
    const Kernel& kernel = *named.second;
    const auto write = [&](std::string_view suffix, std::string_view contents) {
      write_file(directory / names.emplace_back(stem + std::string(suffix)), contents);
    };
    const std::string source = kernel_source(kernel, device);
    write(backend.source_suffix, source);
    write(backend.binary_suffix, backend.compile_kernel(source, device));
  }
  return files_report(names);
}

}  // namespace

void answer(Pumice_Report& report, std::string json) {
  give(std::move(json), report.json, report.json_size, report.storage, report.deleter);
}

void serve_extension(Pumice_Extension& extension) {
  serve(extension.Devices, [](auto& args) { answer(args.report, devices_report()); });
  serve(extension.Analyze, [](auto& args) { answer(args.report, analyze(args)); });
  serve(extension.WriteKernels, [](auto& args) { answer(args.report, write_kernels(args)); });
  serve(extension.Handover,
        [](auto& args) { answer(args.report, handover_report(restart_handover(args.placeholder))); });
  serve(extension.Transfers, [](auto& args) { answer(args.report, transfers_report()); });
  serve(extension.Describe, [](auto& args) {
    answer(args.report, plans_report({&behind(args.executable).program->compilation.plan, 1}));
  });
  serve(extension.CheckGroup, [](auto& args) { check_group(args); });
  serve(extension.BeginGroup, [](auto&) { begin_group(); });
  serve(extension.EndGroup, [](auto&) { end_group(); });
}

}  // namespace pumice::plugin
