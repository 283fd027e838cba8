#include <algorithm>

#include "compiler/partition/partition.h"
#include "graph/rewrite.h"

namespace pumice {
namespace {

bool asks_for_number(const Instruction& instruction) {
  return instruction.op == Op::kDeviceNumber || std::ranges::any_of(instruction.regions, [](const auto& region) {
           return std::ranges::any_of(region->instructions, [](const auto& inner) { return asks_for_number(*inner); });
         });
}

void take_number(Computation& computation) {
  const int position = computation.parameter_count();
  const Value number = Builder(computation).parameter({DType::kI32});
  auto& instructions = computation.instructions;
  std::rotate(instructions.begin() + position, instructions.end() - 1, instructions.end());
  rewrite(computation, [&](Instruction& instruction, Builder&) -> std::optional<Values> {
    if (instruction.op == Op::kDeviceNumber) return Values{number};
    if (!asks_for_number(instruction)) return std::nullopt;
    instruction.operands.push_back(number);
    for (const auto& region : instruction.regions) take_number(*region);
    return std::nullopt;
  });
}

}  // namespace

bool pass_device_number(Module& module) {
  const auto asks = [](const auto& instruction) { return asks_for_number(*instruction); };
  if (std::ranges::none_of(module.entry->instructions, asks)) return false;
  take_number(*module.entry);
  module.donations.emplace_back();
  return true;
}

}  // namespace pumice
