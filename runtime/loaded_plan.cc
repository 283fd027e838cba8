#include "runtime/loaded_plan.h"

#include "runtime/device_context.h"
#include "runtime/guard_zones.h"
#include "runtime/profile/profiler.h"
#include "runtime/program_runner.h"

namespace pumice {
namespace {

ProgramOptions program_options(const Executor& executor, bool control_flow_on_device) {
  ProgramOptions options{executor.limits(), executor.info().compute_units};
  options.limits.records_branches &= control_flow_on_device;
  return options;
}

// The memory that a call holds by itself. None for what it only reads.
Lease own_memory(DeviceContext& context, const Allocation& allocation, const Task& task) {
  switch (allocation.kind) {
    case Allocation::Kind::kParameter: {
      Lease& argument = task.inputs[allocation.parameter]->memory;
      if (task.consumed[allocation.parameter]) return std::move(argument);
      return allocation.donated ? context.duplicate(argument.region(), allocation.on_host) : Lease();
    }
    case Allocation::Kind::kConstant:
    case Allocation::Kind::kDeviceNumber: return {};
    default: return context.allocate(allocation.bytes, allocation.on_host);
  }
}

}  // namespace

LoadedPlan::LoadedPlan(std::shared_ptr<Executor> executor, std::shared_ptr<const Plan> plan,
                       std::vector<KernelCache::Handle> kernels, bool control_flow_on_device, int32_t device_number)
    : executor_(std::move(executor)),
      plan_(std::move(plan)),
      kernels_(std::move(kernels)),
      device_number_(device_number),
      plain_{make_program(*plan_, kernels_, program_options(*executor_, control_flow_on_device))},
      constants_(plan_->allocations.size()) {}

void LoadedPlan::call(DeviceContext& context, const Task& task, const Links& links, const ProfileRequest* request) {
  upload_constants(context);
  std::vector<Lease> owned;
  std::vector<Region> regions;
  for (size_t i = 0; i < plan_->allocations.size(); ++i) {
    const Allocation& allocation = plan_->allocations[i];
    const Lease& own = owned.emplace_back(own_memory(context, allocation, task));
    regions.push_back((own ? own : constants_[i] ? constants_[i] : task.inputs[allocation.parameter]->memory).region());
  }
  BoundProgram& bound = request ? profiled_program() : plain_;
  const std::vector<DeviceAddress> table = bound.addresses_in(regions);
  const auto write_table = [&] { bound.update_table(context, table); };
  write_table();

  if (context.options.check) set_guards(context, *plan_, regions);
  const Slice& counts = plan_->tallies;
  const Region tallies = counts.bytes > 0 ? regions[counts.allocation].part(0, counts.bytes) : Region();
  const auto profiler = request ? std::make_unique<Profiler>(context, *plan_, *request, tallies) : nullptr;
  run_program(context, *plan_, bound.program, {regions, table, bound.table_memory.region().address(), write_table},
              links, profiler.get());
  if (profiler) profiler->finish();
  if (context.options.check) check_guards(context, *plan_, regions, task.done);

  for (size_t i = 0; i < task.outputs.size(); ++i) {
    task.outputs[i]->memory = std::move(owned[plan_->result_allocations[i]]);
  }
}

// At the first call and not on loading, so that a program that is only compiled takes no device memory.
void LoadedPlan::upload_constants(DeviceContext& context) {
  if (has_constants_) return;
  for (size_t i = 0; i < plan_->allocations.size(); ++i) {
    const Allocation& allocation = plan_->allocations[i];
    const bool is_number = allocation.kind == Allocation::Kind::kDeviceNumber;
    if (allocation.kind != Allocation::Kind::kConstant && !is_number) continue;
    constants_[i] = context.allocate(allocation.bytes);
    const HostArray contents = is_number
                                   ? HostArray::of_bytes(&device_number_, sizeof device_number_)
                                   : HostArray::of_bytes(allocation.contents.data(), std::ssize(allocation.contents));
    context.transfers.write(constants_[i].region().part(0, contents.shape.bytes()), contents);
  }
  has_constants_ = true;
}

LoadedPlan::BoundProgram& LoadedPlan::profiled_program() {
  if (!profiled_) profiled_ = {make_program(*plan_, kernels_, program_options(*executor_, false))};
  return *profiled_;
}

std::vector<DeviceAddress> LoadedPlan::BoundProgram::addresses_in(std::span<const Region> allocations) const {
  std::vector<DeviceAddress> wanted;
  wanted.reserve(program.table.size());
  for (const Slice& slice : program.table) wanted.push_back(allocations[slice.allocation].address() + slice.offset);
  return wanted;
}

void LoadedPlan::BoundProgram::update_table(DeviceContext& context, const std::vector<DeviceAddress>& wanted) {
  if (!table_memory) table_memory = context.allocate(std::ssize(wanted) * sizeof(DeviceAddress));
  if (wanted == table) return;
  table.clear();  // Unknown, should the write fail.
  const Region& region = table_memory.region();
  context.transfers.write(region, HostArray::of_bytes(wanted.data(), region.bytes));
  table = wanted;
}

}  // namespace pumice
