#include "runtime/program_runner.h"

#include <algorithm>
#include <set>

#include "runtime/barriers.h"
#include "runtime/device_context.h"
#include "runtime/group/participant.h"
#include "runtime/hazard_checker.h"
#include "runtime/host_channels.h"
#include "runtime/links.h"
#include "runtime/profile/profiler.h"
#include "runtime/task_queue.h"

namespace pumice {
namespace {

// A batched loop queues this share of what it has run so far, which bounds the rounds wasted past its end.
constexpr int64_t kRunAheadDivisor = 8;
constexpr int64_t kMaxBatchesPerCheck = 32;

class ProgramRunner {
 public:
  ProgramRunner(DeviceContext& context, const Plan& plan, const CallMemory& memory, const Links& links,
                Profiler* profiler)
      : context_(context), plan_(plan), memory_(memory), links_(links), profiler_(profiler) {}

  void run(Steps& steps) {
    for (Step& step : steps) std::visit([&](auto& action) { run(action); }, step.action);
  }

 private:
  void run(Segment& segment) {
    if (context_.options.check && checked_.insert(&segment).second) {
      check_hazards(plan_, with_barriers(segment.commands), memory_.table);
    }
    if (profiler_) return profiler_->replay(segment, memory_.table_address);
    if (!segment.recording) {
      segment.recording = context_.executor.record(with_barriers(segment.commands), memory_.table_address);
    }
    context_.stream.replay(*segment.recording, segment.cost);
  }

  void run(LibraryCall& call) {
    const auto& dispatch = std::get<Dispatch>(call.whole.commands[0].step);
    if (!call.whole.recording && !call.is_declined) {
      call.whole.recording = context_.executor.record_library_call(*dispatch.launch, profiler_ != nullptr);
      call.is_declined = !call.whole.recording;
    }
    if (call.is_declined) return run(call.otherwise);
    call.whole.recording->bind(
        memory_.table.subspan(dispatch.table_offset / sizeof(DeviceAddress), dispatch.launch->arguments.size()));
    run(call.whole);
  }

  void run(ContestedLaunch& contested) {
    const std::optional<size_t> timed = contested.contest->next();
    if (!timed) return run(contested.untimed[contested.contest->fastest()]);
    double nanoseconds = 0;
    for (Step& step : contested.timed[*timed]) {
      Segment& piece = std::get<Segment>(step.action);
      if (!piece.recording) piece.recording = context_.executor.record_timed(piece.commands, memory_.table_address);
      context_.stream.replay(*piece.recording, piece.cost);
      context_.stream.synchronize();
      for (double duration : context_.executor.read_durations(*piece.recording)) nanoseconds += duration;
    }
    contested.contest->note(nanoseconds);
  }

  void run(Repeat& repeat) {
    for (rounds_.push_back(0); rounds_.back() < repeat.count; ++rounds_.back()) run(repeat.body);
    rounds_.pop_back();
  }

  void run(HostChoice& choice) {
    const uint32_t selector = read(choice.selector, *choice.conditional);
    const size_t chosen = chosen_alternative(choice.selector, selector, choice.alternatives.size());
    if (profiler_) profiler_->enter(std::get<ConditionalThunk>(choice.conditional->step).branches[chosen]);
    run(choice.alternatives[chosen]);
  }

  void run(HostLoop& loop) {
    for (rounds_.push_back(0); read(loop.predicate, *loop.loop); ++rounds_.back()) {
      if (profiler_) profiler_->enter(std::get<WhileThunk>(loop.loop->step).body());
      run(loop.round);
    }
    rounds_.pop_back();
  }

  // The device has the next batches to work on while the host waits to learn whether they were needed.
  void run(BatchedLoop& loop) {
    run(loop.batch);
    Transfers::PendingScalar behind = request(loop.predicate);
    for (int64_t queued = 1;;) {
      const int64_t batches = std::clamp<int64_t>(queued / kRunAheadDivisor, 1, kMaxBatchesPerCheck);
      for (int64_t i = 0; i < batches; ++i) run(loop.batch);
      queued += batches;
      const Transfers::PendingScalar ahead = request(loop.predicate);
      if (!context_.transfers.await_scalar(behind)) return;
      behind = ahead;
    }
  }

  void run(HostTransfer& step) {
    on_host(*step.thunk, [&] {
      if (const auto* exchange = std::get_if<ExchangeThunk>(&step.thunk->step))
        return run_exchange(*exchange, participant());
      if (const auto* channel = std::get_if<ChannelThunk>(&step.thunk->step))
        return run_channel_step(*channel, participant());
      const auto& transfer = std::get<TransferThunk>(step.thunk->step);
      for (const Slice& array : transfer.arrays) {
        transfer.way == TransferThunk::Way::kSend ? send(transfer.channel, array) : receive(transfer.channel, array);
      }
    });
    memory_.restore_table();
  }

  Participant participant() const {
    return {context_, *links_.meeting, links_.member, rounds_, std::bind_front(&ProgramRunner::region_of, this)};
  }

  void send(int64_t channel, const Slice& array) {
    const HostBytes bytes = allocate_host_bytes(array.bytes);
    context_.transfers.read_now(region_of(array), bytes.get());
    TaskQueue::step_aside([&] { links_.host->sends.at(channel)(bytes, array.bytes); });
  }

  void receive(int64_t channel, const Slice& array) {
    HostBytes bytes;
    TaskQueue::step_aside([&] { bytes = links_.host->receives.at(channel)(array.bytes); });
    context_.transfers.write(region_of(array), HostArray::of_bytes(bytes.get(), array.bytes));
  }

  // A program may have no allocation for its empty slices to name.
  Region region_of(const Slice& slice) const {
    static const Block kNothing;
    return slice.bytes == 0 ? Region{&kNothing} : memory_.allocations[slice.allocation].part(slice.offset, slice.bytes);
  }

  Transfers::PendingScalar request(const Slice& slice) { return context_.transfers.request_scalar(region_of(slice)); }

  uint32_t read(const Slice& slice, const Thunk& control) {
    uint32_t value = 0;
    on_host(control, [&] { value = context_.transfers.await_scalar(request(slice)); });
    return value;
  }

  void on_host(const Thunk& thunk, const std::function<void()>& action) {
    profiler_ ? profiler_->time_on_host(thunk, action) : action();
  }

  DeviceContext& context_;
  const Plan& plan_;
  const CallMemory& memory_;
  const Links& links_;
  Profiler* const profiler_;
  std::set<const Segment*> checked_;
  Dims rounds_;  // Of each loop that the host is in.
};

}  // namespace

void run_program(DeviceContext& context, const Plan& plan, Program& program, const CallMemory& memory,
                 const Links& links, Profiler* profiler) {
  ProgramRunner(context, plan, memory, links, profiler).run(program.steps);
}

}  // namespace pumice
