#include "compiler/loop_kernel/stretches.h"

#include <utility>

#include "analysis/dataflow.h"

namespace pumice {
namespace {

Value before_renames(Value value) {
  while (only_renames(*value.def)) value = value.def->operands[value.index];
  return value;
}

// A lone conditional spares its gate and the launches of its branches.
bool spares_launch(std::span<const Instruction* const> instructions) {
  return instructions.size() > 1 || (!instructions.empty() && instructions[0]->op == Op::kCase);
}

void cut_into_stretches(std::span<const Instruction* const> small, const DeviceInfo& device,
                        std::vector<Stretch>& stretches) {
  while (spares_launch(small)) {
    LoopSizing sizing;
    const auto taken = small.first(size_stretch(small, device, sizing));
    if (spares_launch(taken)) stretches.push_back({{taken.begin(), taken.end()}, {}, {}, std::move(sizing)});
    small = small.subspan(taken.size());
  }
}

void find_inputs_and_outputs(const Computation& computation, std::vector<Stretch>& stretches) {
  std::unordered_map<const Instruction*, Stretch*> stretch_of;
  for (Stretch& stretch : stretches) {
    for (const Instruction* member : stretch.instructions) stretch_of[member] = &stretch;
  }
  for (const auto& reader : computation.instructions) {
    if (only_renames(*reader)) continue;
    for (Value operand : reader->operands) {
      const Value array = before_renames(operand);
      Stretch *from = stretch_of[array.def], *to = stretch_of[reader.get()];
      if (from && from != to) from->outputs.push_back(array);
      if (to && from != to) to->inputs.push_back(array);
    }
  }
}

}  // namespace

std::vector<Stretch> find_stretches(const Computation& computation, const DeviceInfo& device) {
  std::vector<Stretch> stretches;
  std::vector<const Instruction*> small;
  for (const auto& instruction : computation.instructions) {
    if (suits_stretch(*instruction, device)) {
      small.push_back(instruction.get());
    } else if (!does_no_work(*instruction) || instruction->op == Op::kReturn) {
      cut_into_stretches(std::exchange(small, {}), device, stretches);
    }
  }
  if (!stretches.empty()) find_inputs_and_outputs(computation, stretches);
  return stretches;
}

}  // namespace pumice
