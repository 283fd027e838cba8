#include "compiler/slots.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/call_graph.h"
#include "analysis/profile_index.h"

namespace pumice {
namespace {

void count_launches(const Thunk& thunk, int slot, std::vector<Slot>& slots) {
  if (thunk.slot >= 0) slot = thunk.slot;
  const auto* loop = std::get_if<WhileThunk>(&thunk.step);
  if (loop && loop->is_one_kernel()) return count_launches(loop->body(), slot, slots);
  const std::vector<Thunk>* nested = nested_thunks(thunk);
  if (!nested) {
    slots[slot].launches += std::holds_alternative<LaunchThunk>(thunk.step);
    return;
  }
  for (const Thunk& child : *nested) count_launches(child, slot, slots);
}

// Names `main` in the slots of the fusions that the instruction is or runs, and gives its effort: for a loop that of
// one round, and for a conditional that of the dearest branch.
Effort absorb(const Instruction& instruction, int main, std::vector<Slot>& slots) {
  if (instruction.op == Op::kFusion) {
    for (const auto& member : instruction.regions[0]->instructions) {
      if (op_class(member->op) != OpClass::kStructure && member->origin.slot >= 0)
        slots[member->origin.slot].charged_to = main;
    }
  }
  if (!runs_regions(instruction))
    return op_class(instruction.op) == OpClass::kKernel ? effort_of(instruction) : Effort();
  Effort total;
  for (const auto& region : instruction.regions) {
    Effort effort;
    for (const auto& inner : region->instructions) {
      const int64_t trips = inner->op == Op::kWhile ? inner->as<WhileAttrs>().trip_count.value_or(1) : 1;
      effort.add(absorb(*inner, main, slots), static_cast<double>(trips));
    }
    const bool is_loop = instruction.op == Op::kWhile;
    if (is_loop && (region == instruction.regions[1] || !instruction.as<WhileAttrs>().trip_count)) total.add(effort);
    if (!is_loop && effort.total() > total.total()) total = effort;
  }
  return total;
}

void charge_kernels(const Computation& computation, const Absorbed& absorbed, std::vector<Slot>& slots) {
  for (const auto& instruction : computation.instructions) {
    if (const auto main = absorbed.find(instruction.get()); main != absorbed.end()) {
      slots[main->second].effort.add(absorb(*instruction, main->second, slots));
    } else if (runs_regions(*instruction)) {
      for (const auto& region : instruction->regions) charge_kernels(*region, absorbed, slots);
    } else if (op_class(instruction->op) == OpClass::kKernel) {
      const int slot = instruction->origin.slot;
      slots[slot >= 0 ? slot : computation.slot].effort.add(effort_of(*instruction));
    }
  }
}

// Of the fusions among the instructions, or -1.
int dearest_slot(const auto& instructions) {
  std::pair<double, int> dearest = {0, -1};
  for (const auto& instruction : instructions) {
    if (instruction->op != Op::kFusion) continue;
    dearest = std::max(dearest, {effort_of(*instruction).total(), instruction->origin.slot});
  }
  return dearest.second;
}

// Hosts move constants as they please: JAX hoists them when it compiles, and not in as_text(). So they all go after the
// parameters, in the order of their first uses.
void hoist_constants(Computation& computation) {
  std::unordered_map<const Instruction*, size_t> ranks;
  for (const auto& instruction : computation.instructions) {
    for (Value operand : instruction->operands) {
      if (operand.op() == Op::kConstant) ranks.emplace(operand.def, ranks.size());
    }
  }
  const auto rank = [&](const std::unique_ptr<Instruction>& instruction) {
    const auto found = ranks.find(instruction.get());
    return found == ranks.end() ? ranks.size() : found->second;
  };
  std::ranges::stable_sort(computation.instructions.begin() + computation.parameter_count(),
                           computation.instructions.end(), {}, rank);
}

}  // namespace

std::vector<Slot> assign_slots(Module& module) {
  for (Computation* computation : computations_in_post_order(module)) hoist_constants(*computation);
  std::vector<Slot> slots;
  for (ProfileEntry& entry : index_profile(module)) {
    const int index = static_cast<int>(slots.size());
    slots.push_back({.name = std::move(entry.name),
                     .category = std::string(entry.category),
                     .long_name = std::move(entry.long_name)});
    if (!entry.instruction) {
      entry.computation->slot = index;
      continue;
    }
    entry.instruction->origin.slot = index;
    slots[index].parent = entry.computation->slot;
    slots[index].location = entry.instruction->origin.location;
    if (!runs_regions(*entry.instruction)) continue;
    for (const auto& region : entry.instruction->regions) slots[region->slot].parent = index;
  }
  return slots;
}

void charge_fused_slots(const Module& module, std::vector<Slot>& slots) {
  std::vector<const Instruction*> fusions;
  for (const Computation* computation : computations_in_post_order(module)) {
    for (const auto& instruction : computation->instructions) {
      if (instruction->op == Op::kFusion && instruction->origin.slot >= 0) fusions.push_back(instruction.get());
    }
  }
  for (const Instruction* fusion : fusions) {
    for (const auto& member : fusion->regions[0]->instructions) {
      if (op_class(member->op) == OpClass::kStructure || member->origin.slot < 0) continue;
      int& charged_to = slots[member->origin.slot].charged_to;
      if (charged_to < 0) charged_to = fusion->origin.slot;
    }
  }
  for (const Instruction* fusion : fusions) slots[fusion->origin.slot].charged_to = -1;
}

int main_slot_of(const Instruction& loop) {
  const Computation& body = *loop.regions[1];
  for (int slot : {dearest_slot(body.instructions), body.terminator().origin.slot}) {
    if (slot >= 0) return slot;
  }
  return loop.origin.slot;
}

int main_slot_of(const std::vector<const Instruction*>& stretch) {
  for (int slot : {dearest_slot(stretch), stretch[0]->origin.slot}) {
    if (slot >= 0) return slot;
  }
  return stretch[0]->parent->slot;
}

void charge_costs(const Module& module, const Absorbed& absorbed, Plan& plan) {
  charge_kernels(*module.entry, absorbed, plan.slots);
  count_launches(plan.root, plan.root.slot, plan.slots);
  for (Slot& slot : plan.slots) {
    if (slot.launches > 0) slot.charged_to = -1;
  }
}

}  // namespace pumice
