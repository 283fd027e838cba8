#include "runtime/executable.h"

#include <algorithm>
#include <optional>

#include "runtime/device_context.h"
#include "runtime/group/remote.h"
#include "runtime/host_channels.h"
#include "runtime/loaded_plan.h"

namespace pumice {
namespace {

void check_arguments(const Plan& plan, const Device& device, std::span<Buffer* const> arguments) {
  if (arguments.size() != plan.parameter_shapes.size()) {
    fail(Code::kInvalidArgument, "{} takes {} arguments, but got {}", plan.name, plan.parameter_shapes.size(),
         arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Buffer& argument = *arguments[i];
    const Shape& expected = plan.parameter_shapes[i];
    if (expected.dtype == DType::kToken ? argument.shape().bytes() != 0 : argument.shape() != expected) {
      fail(Code::kInvalidArgument, "argument {} of {} must be {}, but is {}", i, plan.name, to_string(expected),
           to_string(argument.shape()));
    }
    if (&argument.device() != &device) {
      fail(Code::kInvalidArgument, "argument {} of {} is on another device", i, plan.name);
    }
    if (argument.is_deleted()) {
      fail(Code::kInvalidArgument, "argument {} of {} has been deleted or donated", i, plan.name);
    }
  }
}

std::vector<bool> consumed_arguments(const Plan& plan, std::span<Buffer* const> arguments,
                                     std::span<const int64_t> kept) {
  std::vector<bool> consumed(arguments.size());
  std::vector<Buffer*> sorted;
  for (size_t i = 0; i < arguments.size(); ++i) {
    consumed[i] = plan.allocations[i].donated && !contains(kept, i);
    if (!consumed[i]) continue;
    if (sorted.empty()) {
      sorted.assign(arguments.begin(), arguments.end());
      std::ranges::sort(sorted);
    }
    if (std::ranges::equal_range(sorted, arguments[i]).size() > 1) {
      fail(Code::kInvalidArgument, "argument {} of {} is donated, and is also passed as another argument", i,
           plan.name);
    }
  }
  return consumed;
}

void check_channel(const Plan& plan, const TransferThunk& transfer, const HostChannels* channels) {
  const bool sends = transfer.way == TransferThunk::Way::kSend;
  if (channels && (sends ? channels->sends.contains(transfer.channel) : channels->receives.contains(transfer.channel)))
    return;
  fail(Code::kInvalidArgument, "{} {} the host on channel {}, but the call has no callback for that", plan.name,
       sends ? "sends to" : "receives from", transfer.channel);
}

void make_tokens(DeviceContext& context, const Task& task) {
  for (const auto& token : task.outputs) token->memory = context.allocate(0);
}

}  // namespace

Executable::Executable(Device& device, std::shared_ptr<const Plan> plan, const KernelBinaries& known, int device_number)
    : device_(device),
      device_number_(device_number),
      plan_(std::move(plan)),
      loaded_(std::make_shared<LoadedPlan>(device.executor_, plan_, device.kernels_, known,
                                           device.context_->options.control_flow_on_device, device_number)) {
  note_transfers(plan_->root);
}

void Executable::note_transfers(const Thunk& thunk) {
  if (const auto* transfer = std::get_if<TransferThunk>(&thunk.step)) transfers_.push_back(transfer);
  has_exchanges_ |= std::holds_alternative<ExchangeThunk>(thunk.step);
  has_channels_ |= std::holds_alternative<ChannelThunk>(thunk.step);
  if (const std::vector<Thunk>* nested = nested_thunks(thunk)) {
    for (const Thunk& child : *nested) note_transfers(child);
  }
}

void Executable::check_links(const Links& links) const {
  for (const TransferThunk* transfer : transfers_) check_channel(*plan_, *transfer, links.host.get());
  if ((has_exchanges_ || has_channels_) && !links.meeting) {
    fail(Code::kFailedPrecondition, "{} has transfers between devices, so it runs only in a module group", plan_->name);
  }
}

void Executable::check(std::span<Buffer* const> arguments, std::span<const int64_t> kept, const Links& links) const {
  check_arguments(*plan_, device_, arguments);
  consumed_arguments(*plan_, arguments, kept);
  check_links(links);
}

Execution Executable::execute(std::span<Buffer* const> arguments, std::span<const int64_t> kept,
                              std::shared_ptr<const ProfileRequest> request, Links links) const {
  if (request && !device_.limits().has_timestamps) {
    fail(Code::kUnimplemented, "{} has no timestamps, so Pumice cannot profile on it", device_.info().name);
  }
  device_.tasks_->wait_for_room();
  check_arguments(*plan_, device_, arguments);
  check_links(links);

  Task task{.consumed = consumed_arguments(*plan_, arguments, kept)};
  for (size_t i = 0; i < arguments.size(); ++i) {
    task.inputs.push_back(task.consumed[i] ? arguments[i]->take_storage() : arguments[i]->share_storage());
  }
  Execution execution{{}, task.done};
  std::optional<Task> tokens;
  for (const Shape& shape : plan_->result_shapes) {
    auto result = std::make_unique<Buffer>(device_, shape, task.add_output());
    if (shape.dtype == DType::kToken) {
      if (!tokens) tokens = Task{.work = make_tokens, .has_effects = true};
      result = std::make_unique<Buffer>(device_, Shape{DType::kBool, {0}}, tokens->add_output());
    }
    execution.results.push_back(std::move(result));
  }
  task.has_effects = tokens || !transfers_.empty() || links.meeting;
  task.is_brief = loaded_->has_brief_calls() && !task.has_effects && !request;
  if (links.meeting) {
    task.is_awaited = true;
    task.done.on_ready(
        [meeting = links.meeting, member = links.member](const Outcome& outcome) { meeting->leave(member, outcome); });
  }
  task.work = [loaded = loaded_, links = std::move(links), request = std::move(request), is_stage = has_channels_](
                  DeviceContext& context, const Task& self) {
    const Outcome failure = outcome_of([&] {
      if (is_stage) TaskQueue::step_aside([&] { links.meeting->await_seal(links.member); });
      if (links.meeting && links.meeting->carrier()) links.meeting->carrier()->enter(links.member);
      loaded->call(context, self, links, request.get());
      if (is_stage) TaskQueue::step_aside([&] { links.meeting->await_everyone(links.member); });
    });
    context.stream.when_done([loaded](const Outcome&) {});  // Also a call that failed may have recordings in flight.
    if (failure) throw *failure;
  };
  device_.tasks_->push(std::move(task));
  if (tokens) device_.tasks_->push(std::move(*tokens));
  return execution;
}

}  // namespace pumice
