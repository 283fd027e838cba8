#include "runtime/loaded_plan.h"

#include <algorithm>

#include "runtime/device_context.h"
#include "runtime/guard_zones.h"
#include "runtime/profile/profiler.h"
#include "runtime/program_runner.h"

namespace pumice {
namespace {

// A driver may take a microsecond to queue each command.
constexpr int64_t kMostBriefCommands = 32;

bool is_brief(const Program& program) {
  const auto* segment = program.steps.size() == 1 ? std::get_if<Segment>(&program.steps[0].action) : nullptr;
  return segment && segment->cost.commands <= kMostBriefCommands &&
         std::ranges::all_of(program.contests, &Contest::is_decided);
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
                       const std::shared_ptr<KernelCache>& cache, const KernelBinaries& known,
                       bool control_flow_on_device, int32_t device_number)
    : executor_(std::move(executor)),
      plan_(std::move(plan)),
      kernels_(cache->load(plan_->kernels, known)),
      device_number_(device_number),
      control_flow_on_device_(control_flow_on_device),
      search_(executor_, cache, plan_),
      plain_(arrange(false)),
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
  if (search_.advance()) {
    plain_ = arrange(false);
    profiled_ = nullptr;
  }
  if (request && !profiled_) profiled_ = arrange(true);
  const std::shared_ptr<BoundProgram> kept = request ? profiled_ : plain_;
  BoundProgram& bound = *kept;
  const std::vector<DeviceAddress> table = bound.addresses_in(regions);
  const auto write_table = [&] { bound.update_table(context, table); };
  write_table();

  if (context.options.check) set_guards(context, *plan_, regions);
  const Slice& counts = plan_->tallies;
  const Region tallies = counts.bytes > 0 ? regions[counts.allocation].part(0, counts.bytes) : Region();
  const auto profiler = request ? std::make_unique<Profiler>(context, *plan_, *request, tallies) : nullptr;
  const Outcome failure = outcome_of([&] {
    run_program(context, *plan_, bound.program, {regions, table, bound.table_memory.region().address(), write_table},
                links, profiler.get());
  });
  // The next call may replace the program while its recordings are in flight.
  if (!plan_->variants.empty()) context.stream.when_done([kept](const Outcome&) {});
  if (failure) throw *failure;
  if (!request) has_brief_calls_ = is_brief(bound.program);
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

std::shared_ptr<LoadedPlan::BoundProgram> LoadedPlan::arrange(bool is_profiled) const {
  ProgramOptions options{executor_->limits(), executor_->info().compute_units, search_.contests(), !is_profiled};
  options.limits.records_branches &= control_flow_on_device_ && !is_profiled;
  return std::make_shared<BoundProgram>(make_program(*plan_, kernels_, options));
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
