// Ties profile counters to the graph, so that they survive lowering and fusion.
#pragma once

#include <unordered_map>

#include "compiler/plan.h"
#include "graph/graph.h"

namespace pumice {

// Writes the profile index into the module's computations and origins, and gives its slots.
std::vector<Slot> assign_slots(Module& module);

// After fusion: each slot that is no kernel's main one names that of the first kernel that it is a member of.
void charge_fused_slots(const Module& module, std::vector<Slot>& slots);

// For a loop that is one kernel: the slot of the dearest instruction of its body, which stands for a whole round.
int main_slot_of(const Instruction& loop);

// For a stretch that is one kernel: the slot of its dearest instruction.
int main_slot_of(const std::vector<const Instruction*>& stretch);

// The loops and the members of stretches that run in one kernel, each with that kernel's slot.
using Absorbed = std::unordered_map<const Instruction*, int>;

// Once the plan has its thunks: gives each slot the launches and the effort of its kernels.
void charge_costs(const Module& module, const Absorbed& absorbed, Plan& plan);

}  // namespace pumice
