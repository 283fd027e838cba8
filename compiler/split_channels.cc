#include "compiler/split_channels.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/call_graph.h"
#include "graph/builder.h"

namespace pumice {
namespace {

bool joins_devices(const Instruction& instruction) {
  const auto* channel = std::get_if<ChannelAttrs>(&instruction.attributes);
  return channel && !channel->is_host_transfer;
}

// It shares the transfer's profile counter.
std::unique_ptr<Instruction> other_half(const Instruction& transfer, Op op, Value token) {
  auto half = clone_instruction(transfer);
  half->op = op;
  half->operands = {token};
  half->shapes = {token.shape()};
  return half;
}

class ChannelSplitter {
 public:
  explicit ChannelSplitter(Computation& computation) : computation_(computation) {}

  void run() {
    auto originals = std::exchange(computation_.instructions, {});
    for (auto& instruction : originals) {
      for (Value& operand : instruction->operands) {
        if (const auto found = tokens_.find(operand); found != tokens_.end()) operand = found->second;
      }
      if (instruction->op == Op::kReturn) finish();
      place(std::move(instruction));
    }
  }

 private:
  void place(std::unique_ptr<Instruction> instruction) {
    // A reshape only renames, and so is no use yet.
    if (instruction->op == Op::kReshape && held_.contains(instruction->operands[0].def))
      return hold(std::move(instruction));
    for (Value operand : instruction->operands) release(operand.def);
    if (instruction->op == Op::kRecv && joins_devices(*instruction)) {
      const Value token =
          computation_.append(other_half(*instruction, Op::kRecvStart, instruction->operands[0])).result();
      tokens_[instruction->results().back()] = instruction->operands[0] = token;
      return hold(std::move(instruction));
    }
    const Instruction& placed = computation_.append(std::move(instruction));
    if (placed.op == Op::kSend && joins_devices(placed)) hold(other_half(placed, Op::kSendDone, placed.result()));
  }

  void hold(std::unique_ptr<Instruction> instruction) {
    order_.push_back(instruction.get());
    held_[order_.back()] = std::move(instruction);
  }

  void release(const Instruction* instruction) {
    auto node = held_.extract(instruction);
    if (!node) return;
    for (Value operand : instruction->operands) release(operand.def);
    computation_.append(std::move(node.mapped()));
  }

  void finish() {
    for (const Instruction* instruction : order_) release(instruction);
  }

  Computation& computation_;
  std::unordered_map<const Instruction*, std::unique_ptr<Instruction>> held_;
  std::vector<const Instruction*> order_;
  std::unordered_map<Value, Value> tokens_;  // What takes a recv's token need only follow its start.
};

}  // namespace

void split_channels(Module& module) {
  for (Computation* computation : computations_in_post_order(module)) {
    const auto is_end = [](const auto& instruction) { return joins_devices(*instruction); };
    if (std::ranges::any_of(computation->instructions, is_end)) ChannelSplitter(*computation).run();
  }
}

bool is_channel_done(const Instruction& instruction) {
  return joins_devices(instruction) && (instruction.op == Op::kRecv || instruction.op == Op::kSendDone);
}

}  // namespace pumice
