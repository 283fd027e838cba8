#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "compiler/passes/steps.h"

namespace pumice {
namespace {

// Leaves out the operands, which are compared in one way inside regions and in another outside.
bool same_operation(const Instruction& a, const Instruction& b);

bool same_region(const Computation& a, const Computation& b) {
  std::unordered_map<const Instruction*, const Instruction*> twins;
  const auto same_operand = [&](Value x, Value y) { return twins.at(x.def) == y.def && x.index == y.index; };
  if (a.instructions.size() != b.instructions.size()) return false;
  for (size_t i = 0; i < a.instructions.size(); ++i) {
    const Instruction& x = *a.instructions[i];
    const Instruction& y = *b.instructions[i];
    if (!std::ranges::equal(x.operands, y.operands, same_operand) || !same_operation(x, y)) return false;
    twins[&x] = &y;
  }
  return true;
}

bool same_operation(const Instruction& a, const Instruction& b) {
  return a.op == b.op && a.shapes == b.shapes && a.attributes == b.attributes &&
         std::ranges::equal(a.regions, b.regions, [](const auto& x, const auto& y) { return same_region(*x, *y); });
}

struct SameResults {
  bool operator()(const Instruction* a, const Instruction* b) const {
    return a->operands == b->operands && same_operation(*a, *b);
  }
};

// Covers the attributes in which thousands of otherwise equal instructions may differ, as in an unrolled loop.
struct HashOfResults {
  size_t operator()(const Instruction* instruction) const {
    size_t hash = static_cast<size_t>(instruction->op);
    const auto mix = [&](size_t word) { hash = hash * 1000003 + word; };
    for (Value operand : instruction->operands) mix(std::hash<Value>()(operand));
    for (const Shape& shape : instruction->shapes) std::ranges::for_each(shape.dims, mix);
    if (const auto* slice = std::get_if<SliceAttrs>(&instruction->attributes)) {
      std::ranges::for_each(slice->starts, mix);
    } else if (const auto* pad = std::get_if<PadAttrs>(&instruction->attributes)) {
      std::ranges::for_each(pad->low, mix);
    } else if (const auto* literal = std::get_if<Literal>(&instruction->attributes)) {
      const auto bytes = literal->bytes();
      mix(std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
    }
    return hash;
  }
};

}  // namespace

bool merge_common_subexpressions(Computation& root) {
  bool changed = false;
  for_each_computation(root, [&](Computation& computation) {
    std::unordered_set<const Instruction*, HashOfResults, SameResults> seen;
    changed |= rewrite(computation, [&](Instruction& instruction, Builder&) -> std::optional<Values> {
      if (instruction.has_effects || op_class(instruction.op) == OpClass::kStructure) return std::nullopt;
      const auto [first, is_new] = seen.insert(&instruction);
      if (is_new) return std::nullopt;
      return (*first)->results();
    });
  });
  return changed;
}

}  // namespace pumice
