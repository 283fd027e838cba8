#include "graph/graph.h"

#include <algorithm>
#include <unordered_map>

namespace pumice {

Values Instruction::results() const {
  Values values;
  for (int i = 0; i < shapes.size(); ++i) values.push_back(result(i));
  return values;
}

Computation& Instruction::add_region(std::unique_ptr<Computation> region) {
  region->owner = this;
  return *regions.emplace_back(std::move(region));
}

Instruction& Computation::append(std::unique_ptr<Instruction> instruction) {
  instruction->parent = this;
  return *instructions.emplace_back(std::move(instruction));
}

int Computation::parameter_count() const {
  const auto end = std::ranges::partition_point(instructions, [](const auto& i) { return i->op == Op::kParameter; });
  return static_cast<int>(end - instructions.begin());
}

Values Computation::parameters() const {
  Values values(parameter_count());
  for (int i = 0; i < values.size(); ++i) values[i] = parameter(i);
  return values;
}

std::unique_ptr<Computation> Computation::clone() const {
  auto copy = std::make_unique<Computation>();
  copy->name = name;
  copy->slot = slot;
  std::unordered_map<const Instruction*, Instruction*> copies;
  for (const auto& instruction : instructions) {
    Instruction& added = copy->append(clone_instruction(*instruction));
    for (Value& operand : added.operands) operand.def = copies.at(operand.def);
    copies[instruction.get()] = &added;
  }
  return copy;
}

std::unique_ptr<Instruction> clone_instruction(const Instruction& instruction) {
  auto copy = std::make_unique<Instruction>();
  copy->op = instruction.op;
  copy->operands = instruction.operands;
  copy->shapes = instruction.shapes;
  copy->attributes = instruction.attributes;
  copy->origin = instruction.origin;
  copy->has_effects = instruction.has_effects;
  for (const auto& region : instruction.regions) copy->add_region(region->clone());
  return copy;
}

void for_each_computation(Computation& computation, const std::function<void(Computation&)>& visit) {
  for (const auto& instruction : computation.instructions) {
    for (const auto& region : instruction->regions) for_each_computation(*region, visit);
  }
  visit(computation);
}

const Literal* splat_of(Value value) {
  while (value.op() == Op::kBroadcastInDim || value.op() == Op::kReshape) value = value.def->operands[0];
  if (value.op() != Op::kConstant) return nullptr;
  const Literal& literal = value.def->as<Literal>();
  return literal.is_splat() ? &literal : nullptr;
}

std::optional<Op> lone_operation(const Computation& combiner) {
  if (combiner.returned().size() != 1) return std::nullopt;
  const Instruction& root = *combiner.returned()[0].def;
  if (!std::ranges::is_permutation(root.operands, combiner.parameters())) return std::nullopt;
  return root.op;
}

std::string describe(const Instruction& instruction) {
  const auto* exchange = std::get_if<ExchangeAttrs>(&instruction.attributes);
  return describe(exchange ? exchange->collective : op_info(instruction.op).name, instruction.origin.location.get());
}

std::string describe(std::string_view name, const SourceLocation* location) {
  if (location && !location->file.empty()) return fmt::format("{} at {}:{}", name, location->file, location->line);
  if (location && !location->scope.empty()) return fmt::format("{} in {}", name, location->scope);
  return std::string(name);
}

}  // namespace pumice
