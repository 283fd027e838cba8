#include "runtime/program.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace pumice {
namespace {

constexpr int64_t kMaxSegmentCommands = 512;
constexpr int64_t kCountedBatchCommands = 128;
// Rounds past a loop's end are wasted, so a batch is short; a long loop queues many batches at once.
constexpr int64_t kMaxRoundsPerBatch = 4;
constexpr int64_t kPredicatedBatchCommands = 32;

Segment* only_segment(Steps& steps) { return steps.size() == 1 ? std::get_if<Segment>(&steps[0].action) : nullptr; }

Segment repeated(const Segment& segment, int64_t count) {
  Segment result{.cost = {segment.cost.commands * count, segment.cost.work * count}};
  for (int64_t i = 0; i < count; ++i) {
    result.commands.insert(result.commands.end(), segment.commands.begin(), segment.commands.end());
  }
  return result;
}

class ProgramBuilder {
 public:
  ProgramBuilder(const Plan& plan, std::span<const std::shared_ptr<const LoadedKernel>> kernels,
                 const ProgramOptions& options)
      : plan_(plan), kernels_(kernels), options_(options) {}

  Program build() && {
    Steps steps = lower(plan_.root);
    return {options_.contests, std::move(steps), std::move(table_)};
  }

 private:
  Steps lower(const Thunk& thunk) {
    Steps steps;
    append(thunk, steps);
    return steps;
  }

  void append(const Thunk& thunk, Steps& steps) {
    const Thunk* outer = std::exchange(thunk_, &thunk);
    const int outer_slot = std::exchange(slot_, thunk.slot >= 0 ? thunk.slot : slot_);
    std::visit([&](const auto& step) { add(step, steps); }, thunk.step);
    thunk_ = outer;
    slot_ = outer_slot;
  }

  void add(const SequenceThunk& sequence, Steps& steps) {
    for (const Thunk& child : sequence.children) append(child, steps);
  }

  void add(const LaunchThunk& launch, Steps& steps) {
    if (launch.groups == 0) return;
    if (launch.groups > std::numeric_limits<uint32_t>::max()) {
      fail(Code::kResourceExhausted, "{} needs {} groups, more than 32 bits can count",
           plan_.kernels.at(launch.kernel).name, launch.groups);
    }
    const int64_t table_offset = next_table_offset();
    for (const Argument& argument : launch.arguments) table_.push_back(checked(argument.slice));
    if (launch.variants >= 0) return add_contest(launch, table_offset, steps);
    const Contest::Entrant own{kernels_[launch.kernel], launch.groups};
    if (!launch.plain_matmul) return add_pieces(launch, own, table_offset, steps);

    LibraryCall call;
    add_pieces(launch, own, table_offset, call.otherwise);
    call.whole = {{std::get<Segment>(call.otherwise[0].action).commands[0]}, {1, launch.work}};
    steps.push_back({std::move(call)});
  }

  void add_contest(const LaunchThunk& launch, int64_t table_offset, Steps& steps) {
    Contest& contest = *options_.contests.at(launch.variants);
    if (!contest.is_under_way() || !options_.times_variants)
      return add_pieces(launch, contest.entrants()[0], table_offset, steps);
    ContestedLaunch contested{&contest};
    for (const Contest::Entrant& entrant : contest.entrants()) {
      for (auto* steps_of : {&contested.timed, &contested.untimed})
        add_pieces(launch, entrant, table_offset, steps_of->emplace_back());
    }
    steps.push_back({std::move(contested)});
  }

  // Groups run in waves, one on each compute unit, and a wave that is partly empty takes no less time.
  void add_pieces(const LaunchThunk& launch, const Contest::Entrant& entrant, int64_t table_offset, Steps& steps) {
    const int64_t wave_work =
        std::clamp<int64_t>(launch.work / entrant.groups, 1, options_.limits.submission_work) * options_.compute_units;
    const int64_t waves = std::max<int64_t>(options_.limits.submission_work / wave_work, 1);
    const int64_t piece = std::min(waves * options_.compute_units, options_.limits.max_groups);
    for (int64_t first = 0; first < entrant.groups; first += piece) {
      const int64_t groups = std::min(piece, entrant.groups - first);
      const Dispatch dispatch{&launch, entrant.kernel.get(), table_offset, static_cast<uint32_t>(first),
                              static_cast<uint32_t>(groups)};
      join({{{dispatch}}, {1, ceil_div(groups, options_.compute_units) * wave_work}}, steps);
    }
  }

  // It is no segment, so the host decides every conditional and loop around it.
  void add_transfer(std::span<const Slice> arrays, Steps& steps) {
    for (const Slice& array : arrays) {
      if (array.bytes > 0) checked(array);
    }
    steps.push_back({HostTransfer{thunk_}});
  }

  void add(const TransferThunk& transfer, Steps& steps) { add_transfer(transfer.arrays, steps); }
  void add(const ChannelThunk& step, Steps& steps) { add_transfer(step.arrays, steps); }
  void add(const ExchangeThunk& step, Steps& steps) { add_transfer(std::array{step.source, step.destination}, steps); }

  void add(const ConditionalThunk& conditional, Steps& steps) {
    std::vector<Steps> alternatives;
    for (const Thunk& branch : conditional.branches) alternatives.push_back(lower(branch));
    if (std::ranges::all_of(alternatives, &Steps::empty)) return;
    if (std::optional<Segment> segment = predicated(conditional.selector, alternatives)) {
      join(std::move(*segment), steps);
    } else {
      steps.push_back({HostChoice{checked(conditional.selector), std::move(alternatives), thunk_}});
    }
  }

  void add(const WhileThunk& loop, Steps& steps) {
    if (loop.is_one_kernel()) {
      append(loop.body(), steps);
      return append(loop.parts.back(), steps);
    }
    if (loop.trip_count == 0) return;
    if (loop.trip_count) return add_counted(lower(loop.body()), *loop.trip_count, steps);
    append(loop.condition(), steps);
    std::vector<Steps> round_or_nothing(2);
    append(loop.body(), round_or_nothing[0]);
    append(loop.condition(), round_or_nothing[0]);
    std::optional<Segment> round = predicated(loop.predicate, round_or_nothing);
    if (round && options_.limits.records_loops) {
      std::get<Branch>(round->commands[0].step).repeats = true;
      join(std::move(*round), steps);
    } else if (round && !loop.rarely_runs) {
      const int64_t rounds = std::min(copies_that_fit(*round, kPredicatedBatchCommands), kMaxRoundsPerBatch);
      steps.push_back({BatchedLoop{loop.predicate, repeated(*round, rounds)}});
    } else {
      steps.push_back({HostLoop{checked(loop.predicate), std::move(round_or_nothing[0]), thunk_}});
    }
  }

  // Whole batches of rounds share one recording, and the rest joins the code around the loop.
  void add_counted(Steps body, int64_t count, Steps& steps) {
    if (count <= 0 || body.empty()) return;
    const Segment* round = only_segment(body);
    if (!round) {
      steps.push_back({Repeat{count, std::move(body)}});
      return;
    }
    const int64_t batch = copies_that_fit(*round, kCountedBatchCommands);
    if (count > batch) {
      Repeat batches{count / batch, {}};
      batches.body.push_back({repeated(*round, batch)});
      steps.push_back({std::move(batches)});
      count %= batch;
    }
    if (count > 0) join(repeated(*round, count), steps);
  }

  // The choice as one command, where the device can make it and that pays.
  std::optional<Segment> predicated(const Slice& selector, std::vector<Steps>& alternatives) {
    if (!options_.limits.records_branches) return {};
    Branch branch{selector, next_table_offset(), {}};
    Cost cost{1, 0};
    for (Steps& alternative : alternatives) {
      Commands& commands = branch.alternatives.emplace_back();
      if (alternative.empty()) continue;
      const Segment* segment = only_segment(alternative);
      if (!segment) return {};
      commands = segment->commands;
      cost = {cost.commands + segment->cost.commands, std::max(cost.work, segment->cost.work)};
    }
    if (cost.commands > options_.limits.max_branch_commands) return {};
    table_.push_back(checked(selector));
    return Segment{{{std::move(branch)}}, cost};
  }

  // Extends the last segment where there is room.
  void join(Segment segment, Steps& steps) const {
    for (Command& command : segment.commands) {
      if (command.slot < 0) command.slot = slot_;
    }
    Segment* last = steps.empty() ? nullptr : std::get_if<Segment>(&steps.back().action);
    if (last && (last->cost + segment.cost).fits({kMaxSegmentCommands, options_.limits.submission_work})) {
      std::ranges::move(segment.commands, std::back_inserter(last->commands));
      last->cost = last->cost + segment.cost;
    } else {
      steps.push_back({std::move(segment)});
    }
  }

  int64_t copies_that_fit(const Segment& segment, int64_t max_commands) const {
    const int64_t by_work = options_.limits.submission_work / std::max<int64_t>(segment.cost.work, 1);
    return std::max<int64_t>(std::min(max_commands / segment.cost.commands, by_work), 1);
  }

  int64_t next_table_offset() const { return static_cast<int64_t>(table_.size() * sizeof(DeviceAddress)); }

  const Slice& checked(const Slice& slice) const {
    if (slice.allocation < 0 || slice.allocation >= std::ssize(plan_.allocations) || slice.offset < 0 ||
        slice.offset + slice.bytes > plan_.allocations[slice.allocation].bytes) {
      fail(Code::kInternal, "{}: {} bytes at offset {} are outside allocation {}", plan_.name, slice.bytes,
           slice.offset, slice.allocation);
    }
    return slice;
  }

  const Plan& plan_;
  const std::span<const std::shared_ptr<const LoadedKernel>> kernels_;
  const ProgramOptions& options_;
  std::vector<Slice> table_;
  const Thunk* thunk_ = nullptr;  // That is being added.
  int slot_ = -1;                 // Its own, or that of the nearest thunk around it that has one.
};

}  // namespace

Program make_program(const Plan& plan, std::span<const std::shared_ptr<const LoadedKernel>> kernels,
                     const ProgramOptions& options) {
  return ProgramBuilder(plan, kernels, options).build();
}

size_t chosen_alternative(const Slice& selector, uint32_t value, size_t alternatives) {
  const size_t index = selector.bytes == 1 ? value == 0 : value;
  return std::min(index, alternatives - 1);
}

}  // namespace pumice
