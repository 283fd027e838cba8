#include "compiler/thunks.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/call_graph.h"
#include "compiler/loop_kernel/loop_kernel.h"

namespace pumice {
namespace {

class ThunkBuilder {
 public:
  ThunkBuilder(const DeviceInfo& device, LaunchTable& launches, BufferAssignment& buffers, Plan& plan)
      : device_(device), launches_(launches), buffers_(buffers), plan_(plan) {}

  Absorbed build(const Computation& entry) && {
    plan_.root = sequence_for(entry);
    return std::move(absorbed_);
  }

 private:
  Thunk sequence_for(const Computation& computation) {
    SequenceThunk sequence;
    auto stretches = stretch_thunks(computation);
    for (const auto& instruction : computation.instructions) {
      if (const auto stretch = stretches.find(instruction.get()); stretch != stretches.end()) {
        sequence.children.push_back(std::move(stretch->second));
      }
      if (absorbed_.contains(instruction.get())) continue;
      if (auto thunk = thunk_for(*instruction)) {
        thunk->slot = instruction->origin.slot;
        sequence.children.push_back(std::move(*thunk));
      }
    }
    return {std::move(sequence), computation.slot};
  }

  // By their first instructions.
  std::unordered_map<const Instruction*, Thunk> stretch_thunks(const Computation& computation) {
    std::unordered_map<const Instruction*, Thunk> thunks;
    for (const Stretch& stretch : find_stretches(computation, device_)) {
      std::optional<LoopKernel> kernel = emit_stretch(stretch, buffers_, device_);
      if (!kernel) continue;
      const int slot = main_slot_of(stretch.instructions);
      for (const Instruction* member : stretch.instructions) absorbed_[member] = slot;
      thunks[stretch.instructions[0]] = {first_launch(*kernel), slot};
    }
    return thunks;
  }

  std::optional<Thunk> thunk_for(const Instruction& instruction) {
    if (instruction.op == Op::kWhile) return Thunk{loop_for(instruction)};
    if (instruction.op == Op::kCase) return Thunk{conditional_for(instruction)};
    if (op_class(instruction.op) == OpClass::kTransfer) return transfer_for(instruction);
    const auto found = launches_.entries.find(&instruction);
    if (found == launches_.entries.end()) return std::nullopt;
    SequenceThunk sequence;
    for (const LaunchTable::Entry& entry : found->second) sequence.children.push_back({bind(entry, instruction)});
    if (sequence.children.size() == 1) return std::move(sequence.children[0]);
    return Thunk{std::move(sequence)};
  }

  WhileThunk loop_for(const Instruction& loop) {
    const Computation& condition = *loop.regions[0];
    WhileThunk thunk{{}, buffers_.slices.at(condition.returned()[0]), loop.as<WhileAttrs>().trip_count};
    if (std::optional<LoopKernel> whole = emit_loop_kernel(loop, buffers_, device_)) {
      absorbed_[&loop] = main_slot_of(loop);
      thunk.parts = parts_for(loop, std::move(*whole));
      return thunk;
    }
    // A condition that never runs needs no kernels.
    thunk.parts.push_back(thunk.trip_count ? Thunk{SequenceThunk{}, condition.slot} : sequence_for(condition));
    thunk.parts.push_back(sequence_for(*loop.regions[1]));
    return thunk;
  }

  ConditionalThunk conditional_for(const Instruction& conditional) {
    ConditionalThunk thunk{buffers_.slices.at(conditional.operands[0]), {}};
    for (const auto& branch : conditional.regions) thunk.branches.push_back(sequence_for(*branch));
    return thunk;
  }

  Thunk transfer_for(const Instruction& transfer) {
    if (transfer.op == Op::kExchange) {
      return {ExchangeThunk{transfer.as<ExchangeAttrs>(), buffers_.slices.at(transfer.operands[0]),
                            buffers_.slices.at(transfer.result()), exchanges_++, describe(transfer)}};
    }
    const bool sends = transfer.op == Op::kSend;
    std::vector<Slice> arrays;
    for (Value array : sends ? transfer.operands : transfer.results()) {
      if (array.dtype() != DType::kToken) arrays.push_back(buffers_.slices.at(array));
    }
    const auto& attrs = transfer.as<ChannelAttrs>();
    if (!attrs.is_host_transfer) return {ChannelThunk{channel_step(transfer.op), attrs.channel, std::move(arrays)}};
    return {TransferThunk{sends ? TransferThunk::Way::kSend : TransferThunk::Way::kReceive, attrs.channel,
                          std::move(arrays)}};
  }

  static ChannelThunk::Step channel_step(Op op) {
    using enum ChannelThunk::Step;
    return op == Op::kSend ? kSendStart : op == Op::kSendDone ? kSendDone : op == Op::kRecv ? kRecvDone : kRecvStart;
  }

  LaunchThunk bind(const LaunchTable::Entry& entry, const Instruction& instruction) {
    const Launch& launch = entry.launch;
    LaunchThunk thunk{kernel_number(launch.kernel, entry.text),
                      launch.groups,
                      {},
                      launch.parameters,
                      launch.work,
                      launch.plain_matmul};
    if (!launch.variants.empty()) thunk.variants = variants_number(thunk, launch.variants);
    for (const BufferUse& use : launch.arguments) {
      thunk.arguments.push_back({slice_of(use.buffer, instruction), use.access});
    }
    return thunk;
  }

  // A matmul's text holds all its sizes, so the launches of one kernel have the same variants.
  int variants_number(const LaunchThunk& launch, const std::vector<Variant>& others) {
    const auto [found, is_new] = variants_numbers_.try_emplace(launch.kernel, plan_.variants.size());
    if (is_new) {
      std::vector<Variant>& all = plan_.variants.emplace_back(others);
      all.insert(all.begin(), {plan_.kernels[launch.kernel], launch.groups});
    }
    return found->second;
  }

  LaunchThunk first_launch(LoopKernel& kernel) {
    LaunchThunk launch = kernel.launch;
    launch.kernel = kernel_number(kernel.kernel, &*launches_.texts.insert(std::move(kernel.kernel.text)).first);
    for (Argument& argument : launch.arguments) {
      if (argument.slice == kTalliesToCome) argument.slice = add_tallies(kernel.tallied);
      if (argument.slice == kPauseAreaToCome) argument.slice = pause_area(kernel.pause_bytes);
    }
    return launch;
  }

  std::vector<Thunk> parts_for(const Instruction& loop, LoopKernel whole) {
    LaunchThunk launch = first_launch(whole);
    WhileThunk resuming{.trip_count = whole.launches, .rarely_runs = true};
    if (resuming.trip_count) --*resuming.trip_count;
    if (whole.pause_bytes > 0) resuming.predicate = {pause_area(whole.pause_bytes).allocation, 0, 1};
    const auto only = [&] { return SequenceThunk{{Thunk{launch, absorbed_.at(&loop)}}}; };
    std::vector<Thunk> parts = {{SequenceThunk{}, loop.regions[0]->slot}, {only(), loop.regions[1]->slot}};
    launch.parameters[kResumesParameter] = 1;
    resuming.parts = {{SequenceThunk{}}, {only()}};
    parts.push_back({std::move(resuming), loop.origin.slot});
    return parts;
  }

  // A loop ends before the next thunk starts, so all can share one.
  Slice pause_area(int64_t bytes) {
    if (!pause_area_) pause_area_ = lasting_zeros(0).allocation;
    Allocation& allocation = buffers_.allocations[*pause_area_];
    allocation.contents.resize(allocation.bytes = std::max(allocation.bytes, bytes));
    return {*pause_area_, 0, bytes};
  }

  Slice add_tallies(const std::vector<const Computation*>& computations) {
    Slice& all = plan_.tallies;
    if (all.bytes == 0) all = lasting_zeros(0);
    const Slice added{all.allocation, round_up(all.bytes, kBufferAlignment), std::ssize(computations) * 8};
    plan_.tallied_slots.resize(added.offset / 8, -1);
    for (const Computation* computation : computations) plan_.tallied_slots.push_back(computation->slot);
    Allocation& allocation = buffers_.allocations[all.allocation];
    allocation.contents.resize(allocation.bytes = all.bytes = added.offset + added.bytes);
    return added;
  }

  Slice slice_of(const BufferRef& buffer, const Instruction& instruction) {
    if (buffer.kind == BufferRef::Kind::kCounter) return counter(buffer.bytes);
    if (buffer.kind == BufferRef::Kind::kOperand) return buffers_.slices.at(instruction.operands[buffer.index]);
    if (buffer.kind == BufferRef::Kind::kResult) return buffers_.slices.at(instruction.result(buffer.index));
    if (buffer.bytes == 0) return {0, 0, 0};
    const Slice& scratch = buffers_.scratch.at(&instruction);
    return {scratch.allocation, scratch.offset + buffer.offset, buffer.bytes};
  }

  Slice counter(int64_t bytes) {
    if (!counter_) counter_ = lasting_zeros(bytes);
    return *counter_;
  }

  Slice lasting_zeros(int64_t bytes) {
    buffers_.allocations.push_back(
        {.kind = Allocation::Kind::kConstant, .bytes = bytes, .contents = std::vector<uint8_t>(bytes)});
    return {static_cast<int>(buffers_.allocations.size()) - 1, 0, bytes};
  }

  int kernel_number(const Kernel& kernel, const std::string* text) {
    if (text->empty()) return last_kernel_;
    const auto [found, is_new] = kernel_numbers_.try_emplace({kernel.group_size, text}, plan_.kernels.size());
    if (is_new) plan_.kernels.push_back({kernel.name, kernel.group_size, *text});
    return last_kernel_ = found->second;
  }

  const DeviceInfo& device_;
  LaunchTable& launches_;
  BufferAssignment& buffers_;
  Plan& plan_;
  Absorbed absorbed_;
  std::optional<Slice> counter_;
  std::optional<int> pause_area_;
  int last_kernel_ = -1;
  int64_t exchanges_ = 0;
  std::map<std::pair<int, const std::string*>, int> kernel_numbers_;
  std::map<int, int> variants_numbers_;  // By kernel.
};

}  // namespace

LaunchTable emit_all_launches(Module& module, const DeviceInfo& device) {
  LaunchTable table;
  for (const Computation* computation : computations_in_post_order(module)) {
    for (const auto& instruction : computation->instructions) {
      if (op_class(instruction->op) != OpClass::kKernel) continue;
      if (std::ranges::all_of(instruction->shapes, [](const Shape& shape) { return shape.bytes() == 0; })) continue;
      Launches emitted = emit_launches(*instruction, device);
      if (instruction->op == Op::kFusion) instruction->as<FusionAttrs>().scratch_bytes = emitted.scratch_bytes;
      for (Launch& launch : emitted.launches) {
        std::string text = std::move(launch.kernel.text);
        const std::string* kept = &*table.texts.insert(std::move(text)).first;
        table.entries[instruction.get()].push_back({std::move(launch), kept});
      }
    }
  }
  return table;
}

Absorbed build_thunks(const Module& module, const DeviceInfo& device, LaunchTable& launches, BufferAssignment& buffers,
                      Plan& plan) {
  return ThunkBuilder(device, launches, buffers, plan).build(*module.entry);
}

}  // namespace pumice
