#include "compiler/fusion/row_chains.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "compiler/codegen/kernel_builder.h"
#include "compiler/codegen/rows.h"
#include "compiler/loop_kernel/sizing.h"
#include "graph/builder.h"

namespace pumice {
namespace {

// A long row's elements are computed again in each stage.
constexpr size_t kMostChainLinks = 5;
constexpr int64_t kMostChainCost = 200;

struct Chain {
  Rows rows;
  std::vector<const Instruction*> links;
  int64_t cost = 0;
  int position = 0;  // Of the link in whose place the joined fusion goes.
  Values results;    // Those that are used outside, so far. With any, it can move no further down.
};

class ChainJoiner {
 public:
  ChainJoiner(Computation& computation, const DeviceInfo& device) : computation_(computation), device_(device) {}

  void run() {
    for (const auto& instruction : computation_.instructions) visit(*instruction);
    if (std::ranges::none_of(chains_, [](const Chain& chain) { return chain.links.size() > 1; })) return;
    auto originals = std::exchange(computation_.instructions, {});
    for (int position = 0; position < originals.size(); ++position) {
      const Chain* chain = chain_of(originals[position].get());
      if (chain && chain->links.size() > 1) {
        if (chain->position == position) join(*chain);
        continue;
      }
      Instruction& kept = computation_.append(std::move(originals[position]));
      for (Value& operand : kept.operands) operand = current(operand);
    }
  }

 private:
  Chain* chain_of(const Instruction* instruction) const {
    const auto found = chains_by_link_.find(instruction);
    return found == chains_by_link_.end() ? nullptr : found->second;
  }

  int made_at(Value value) const {
    return chain_of(value.def) ? chain_of(value.def)->position : positions_.at(value.def);
  }

  Value current(Value value) const {
    const auto found = joined_.find(value);
    return found == joined_.end() ? value : found->second;
  }

  void visit(const Instruction& instruction) {
    const int position = static_cast<int>(positions_.size());
    positions_[&instruction] = position;
    Chain* own =
        instruction.op == Op::kFusion && !instruction.has_effects ? find_chain(instruction, position) : nullptr;
    if (own) {
      own->links.push_back(&instruction);
      own->cost += fused_cost(instruction);
      chains_by_link_[&instruction] = own;
    }
    for (Value operand : instruction.operands) {
      Chain* source = chain_of(operand.def);
      if (!source || source == own) continue;
      if (std::ranges::count(source->results, operand) == 0) source->results.push_back(operand);
    }
  }

  Chain* find_chain(const Instruction& fusion, int position) {
    if (suits_stretch(fusion, device_)) return nullptr;
    const KernelBuilder probe(fusion, device_);
    if (probe.has_wide_offsets() || probe.hook_loop_steps() > 0) return nullptr;
    const std::optional<Rows> rows = rows_of(fusion, device_);
    if (!rows && !heroes_of(fusion).empty()) return nullptr;

    Chain* latest = nullptr;
    for (Value operand : fusion.operands) {
      Chain* source = chain_of(operand.def);
      if (source && (!latest || source->position > latest->position)) latest = source;
    }
    if (latest && (!rows || rows == latest->rows) && can_join(fusion, *latest)) {
      const auto is_ready = [&](Value operand) { return made_at(operand) <= latest->position; };
      if (std::ranges::all_of(fusion.operands, is_ready)) return latest;
      if (latest->results.empty()) {
        latest->position = position;
        return latest;
      }
    }
    return rows ? &chains_.emplace_back(Chain{.rows = *rows, .position = position}) : nullptr;
  }

  bool can_join(const Instruction& fusion, const Chain& chain) const {
    const int64_t elements = fusion.shape().elements();
    if (elements != chain.rows.count && elements != chain.rows.count * chain.rows.length) return false;
    if (chain.links.size() == kMostChainLinks || chain.cost + fused_cost(fusion) > kMostChainCost) return false;
    std::vector<int> inner;
    for (int k = 0; k < fusion.operands.size(); ++k) {
      if (chain_of(fusion.operands[k].def) == &chain) inner.push_back(k);
    }
    return reads_own_places(fusion, chain.rows, inner);
  }

  void join(const Chain& chain) {
    const Origin& origin = chain.links[0]->origin;
    Instruction& fusion = Builder(computation_, origin).add(Op::kFusion, {}, {}, FusionAttrs{});
    Builder body(fusion.add_region(std::make_unique<Computation>()), origin);
    std::unordered_map<Value, Value> inside;
    for (const Instruction* link : chain.links) {
      for (Value operand : link->operands) {
        if (chain_of(operand.def) == &chain || inside.contains(operand)) continue;
        fusion.operands.push_back(current(operand));
        inside[operand] = body.parameter(operand.shape());
      }
    }
    for (const Instruction* link : chain.links) {
      Values arguments;
      for (Value operand : link->operands) arguments.push_back(inside.at(operand));
      const Values results = body.inline_region(*link->regions[0], arguments);
      for (Value result : link->results()) inside[result] = results[result.index];
    }
    Values returned;
    for (Value result : chain.results) {
      joined_[result] = fusion.result(static_cast<int>(returned.size()));
      fusion.shapes.push_back(result.shape());
      returned.push_back(inside.at(result));
    }
    body.finish(std::move(returned));
  }

  Computation& computation_;
  const DeviceInfo& device_;
  std::unordered_map<const Instruction*, int> positions_;
  std::deque<Chain> chains_;
  std::unordered_map<const Instruction*, Chain*> chains_by_link_;
  std::unordered_map<Value, Value> joined_;
};

}  // namespace

void join_row_chains(Computation& computation, const DeviceInfo& device) { ChainJoiner(computation, device).run(); }

}  // namespace pumice
