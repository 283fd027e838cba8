// The last step of fusion: each group moves into the region of a fusion instruction.
#include "compiler/fusion.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/fusion/batches.h"
#include "compiler/fusion/grouping.h"
#include "compiler/fusion/row_chains.h"
#include "compiler/loop_kernel/sizing.h"
#include "graph/builder.h"

namespace pumice {
namespace {

class Outliner {
 public:
  Outliner(Computation& computation, const DeviceInfo& device)
      : computation_(computation), placements_(computation, device), groups_(group_roots(computation, placements_)) {}

  void run() {
    originals_ = std::exchange(computation_.instructions, {});
    find_escaping_values();
    auto group = groups_.begin();
    for (int position = 0; position < originals_.size(); ++position) {
      if (group != groups_.end() && group->roots[0] == position) {
        outline(*group++);
      } else if (stays(position)) {
        keep(originals_[position]);
      }
    }
  }

 private:
  bool stays(int position) const { return placements_.at(position).stored && !placements_.at(position).is_root; }

  Value in_memory(Value value) const {
    const auto found = fused_results_.find(value);
    return found == fused_results_.end() ? value : found->second;
  }

  // A reshape may also be a member of later groups, which need the original.
  void keep(std::unique_ptr<Instruction>& original) {
    const Instruction* reshape = original->op == Op::kReshape ? original.get() : nullptr;
    Instruction& kept = computation_.append(reshape ? clone_instruction(*reshape) : std::move(original));
    for (Value& operand : kept.operands) operand = in_memory(operand);
    if (reshape) fused_results_[reshape->result()] = kept.result();
  }

  // The values that are used outside the group that computes them.
  void find_escaping_values() {
    for (const Group& group : groups_) {
      for (int member : group.members) {
        const Instruction& user = *originals_[member];
        for (int k = 0; k < user.operands.size(); ++k) {
          const bool is_inside = group.members.contains(placements_.position(user.operands[k].def));
          if (!is_inside || k < updated_operand_count(user)) escaping_.insert(user.operands[k]);
        }
      }
    }
    for (int position = 0; position < originals_.size(); ++position) {
      if (stays(position))
        escaping_.insert(originals_[position]->operands.begin(), originals_[position]->operands.end());
    }
  }

  // The group's hero, or else its last root.
  const Instruction& main_instruction(const Group& group) const {
    const Instruction& first = *originals_[group.roots[0]];
    return op_class(first.op) == OpClass::kHero ? first : *originals_[group.roots.back()];
  }

  Values results_of(const Group& group) const {
    const Instruction& main = main_instruction(group);
    if (op_class(main.op) == OpClass::kHero && !takes_epilogue(main.op)) return main.results();
    Values results;
    for (int root : group.roots) {
      for (Value result : originals_[root]->results()) {
        if (escaping_.contains(result)) results.push_back(result);
      }
    }
    return results;
  }

  void outline(const Group& group) {
    const Instruction& main = main_instruction(group);
    Instruction& fusion = Builder(computation_, main.origin).add(Op::kFusion, {}, {}, FusionAttrs{});
    fusion.has_effects = main.has_effects;
    Computation& body = fusion.add_region(std::make_unique<Computation>());
    Builder builder(body, main.origin);
    const auto add_operand = [&](Value value) {
      fusion.operands.push_back(in_memory(value));
      return builder.parameter(value.shape());
    };

    for (int k = 0; k < updated_operand_count(main); ++k) {
      add_operand(main.operands[k]);
      fusion.as<FusionAttrs>().updated_operands.push_back(k);
    }
    std::unordered_map<Value, Value> inside;
    std::vector<std::unique_ptr<Instruction>> copies;
    for (int member : group.members) {
      const Instruction& original = *originals_[member];
      Instruction& copy = *copies.emplace_back(clone_instruction(original));
      for (int k = 0; k < copy.operands.size(); ++k) {
        Value& operand = copy.operands[k];
        if (k < updated_operand_count(copy)) {
          operand = body.parameter(k);
          continue;
        }
        if (!inside.contains(operand)) inside[operand] = add_operand(operand);
        operand = inside[operand];
      }
      for (Value result : original.results()) inside[result] = copy.result(result.index);
    }
    for (auto& copy : copies) body.append(std::move(copy));

    Values returned;
    for (Value result : results_of(group)) {
      fused_results_[result] = fusion.result(static_cast<int>(returned.size()));
      fusion.shapes.push_back(result.shape());
      returned.push_back(inside.at(result));
    }
    builder.finish(std::move(returned));
  }

  Computation& computation_;
  const Placements placements_;
  const std::vector<Group> groups_;
  std::vector<std::unique_ptr<Instruction>> originals_;
  std::unordered_set<Value> escaping_;
  std::unordered_map<Value, Value> fused_results_;
};

// Kernels only move up as far as their inputs, so a step size that is computed late from the arguments would keep
// an optimiser's updates from joining the kernels of their gradients.
void hoist_scalars(Computation& computation) {
  std::unordered_set<const Instruction*> early;
  for (const auto& instruction : computation.instructions) {
    const OpClass kind = op_class(instruction->op);
    const bool is_light = kind == OpClass::kSource || kind == OpClass::kElementwise || kind == OpClass::kMover;
    if (instruction->op == Op::kParameter ||
        (is_light && instruction->shape().elements() == 1 &&
         std::ranges::all_of(instruction->operands, [&](Value operand) { return early.contains(operand.def); }))) {
      early.insert(instruction.get());
    }
  }
  std::ranges::stable_partition(computation.instructions, [&](const auto& each) { return early.contains(each.get()); });
}

void fuse_computation(Computation& computation, const DeviceInfo& device) {
  for (const auto& instruction : computation.instructions) {
    if (op_class(instruction->op) != OpClass::kControl) continue;
    for (const auto& region : instruction->regions) fuse_computation(*region, device);
  }
  hoist_scalars(computation);
  Outliner(computation, device).run();
}

// A loop that becomes one kernel has no launches to save, and takes only plain reductions.
void join_outside_loop_kernels(Computation& computation, const DeviceInfo& device) {
  for (const auto& instruction : computation.instructions) {
    if (op_class(instruction->op) != OpClass::kControl) continue;
    if (instruction->op == Op::kWhile && size_loop_kernel(*instruction, device)) continue;
    for (const auto& region : instruction->regions) join_outside_loop_kernels(*region, device);
  }
  join_row_chains(computation, device);
  join_batches(computation, device);
}

}  // namespace

void fuse(Module& module, const DeviceInfo& device) {
  fuse_computation(*module.entry, device);
  if (device.wants_optimisation) join_outside_loop_kernels(*module.entry, device);
}

}  // namespace pumice
