#include "compiler/compile.h"

#include <optional>

#include "analysis/aliases.h"
#include "compiler/dump.h"
#include "compiler/fusion.h"
#include "compiler/loop_kernel/sizing.h"
#include "compiler/memory/buffer_assignment.h"
#include "compiler/memory/copy_insertion.h"
#include "compiler/memory/schedule.h"
#include "compiler/partition/partition.h"
#include "compiler/passes/passes.h"
#include "compiler/slots.h"
#include "compiler/split_channels.h"
#include "compiler/thunks.h"
#include "graph/verifier.h"

namespace pumice {
namespace {

// The input was valid, so a fault here is the compiler's.
void verify_after(std::string_view pass, const Module& module) {
  try {
    verify(module);
  } catch (const Error& error) {
    fail(Code::kInternal, "the graph is invalid after the pass '{}': {}", pass, error.what());
  }
}

std::vector<Shape> shapes_of(const Values& values) {
  std::vector<Shape> shapes;
  for (Value value : values) shapes.push_back(value.shape());
  return shapes;
}

// The caller passes no number: the runtime fills it in like a constant.
void hide_device_number(Plan& plan) {
  Allocation& allocation = plan.allocations[plan.parameter_shapes.size()];
  allocation = {.kind = Allocation::Kind::kDeviceNumber, .bytes = allocation.bytes};
  plan.memory.argument_bytes -= allocation.bytes;
}

}  // namespace

Plan compile(Module& module, const DeviceInfo& device, const CompileOptions& options) {
  std::optional<Dump> dump;
  if (!options.dump_directory.empty()) {
    dump.emplace(options.dump_directory, module.name).write_graph("input", module);
  }
  const auto finish = [&](std::string_view pass) {
    if (dump) dump->write_graph(pass, module);
    if (options.verify_passes) verify_after(pass, module);
  };
  Plan plan{.name = module.name, .devices = module.grid.devices()};
  if (module.grid.partitions > 1) {
    plan.gathered = partition_module(module, options);
    finish("partition");
  }
  plan.parameter_shapes = shapes_of(module.entry->parameters());
  plan.result_shapes = shapes_of(module.entry->returned());
  const bool takes_device_number = plan.devices > 1 && pass_device_number(module);

  optimize(module, device.wants_optimisation);
  plan.slots = assign_slots(module);  // Nothing so far depends on the device, so neither does the profile's layout.
  finish("optimize");

  lower(module, device);
  finish("lower");

  fuse(module, device);
  charge_fused_slots(module, plan.slots);
  finish("fuse");

  split_channels(module);
  schedule(module, [&](const Instruction& each) { return suits_stretch(each, device); });
  finish("schedule");

  plan.copies = insert_copies(module);
  finish("copies");
  if (options.verify_passes) verify_aliases(module);

  LaunchTable launches = emit_all_launches(module, device);
  BufferAssignment buffers = assign_buffers(module, device.max_allocation_bytes);
  const Absorbed absorbed = build_thunks(module, device, launches, buffers, plan);
  charge_costs(module, absorbed, plan);
  plan.allocations = std::move(buffers.allocations);
  plan.result_allocations = std::move(buffers.result_allocations);
  plan.memory = buffers.memory;
  plan.host_memory = buffers.host_memory;
  plan.parameter_spaces = module.parameter_spaces;
  plan.result_spaces = module.result_spaces;
  if (takes_device_number) hide_device_number(plan);

  if (dump) dump->write_kernels(plan, device);
  return plan;
}

}  // namespace pumice
