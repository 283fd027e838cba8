#include "analysis/in_place.h"

namespace pumice {
namespace {

using Results = InPlaceRules::Results;

bool keeps_positions(Op op) { return is_elementwise(op) || op == Op::kReshape || op == Op::kCopy; }

std::vector<Results> find_elementwise_reach(const Computation& fused) {
  struct Paths {
    Results results;
    bool elementwise = true;
  };
  std::unordered_map<const Instruction*, Paths> paths;
  const Values& returned = fused.returned();
  for (int k = 0; k < returned.size() && k < InPlaceRules::kMostResults; ++k) paths[returned[k].def].results.set(k);

  for (auto user = fused.instructions.rbegin() + 1; user != fused.instructions.rend(); ++user) {
    const Paths onward = paths[user->get()];
    for (Value operand : (*user)->operands) {
      Paths& through = paths[operand.def];
      through.results |= onward.results;
      // Only a row kernel has a result as large as what it reduces, and it writes once its reductions have ended.
      const bool is_reduced = (*user)->op == Op::kReduce && operand.shape().elements() > (*user)->shape().elements();
      through.elementwise &= is_reduced || (onward.elementwise && keeps_positions((*user)->op));
    }
  }

  std::vector<Results> reach;
  for (Value parameter : fused.parameters()) {
    const Paths& from = paths[parameter.def];
    reach.push_back(from.elementwise ? from.results : Results());
  }
  return reach;
}

}  // namespace

std::optional<int> updated_operand(Value result) {
  switch (result.op()) {
    case Op::kDynamicUpdateSlice:
    case Op::kScatter:
    case Op::kScatterRows: return result.index;
    case Op::kFusion: {
      const std::vector<int>& updated = result.def->as<FusionAttrs>().updated_operands;
      return result.index < updated.size() ? std::optional(updated[result.index]) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

bool InPlaceRules::allows(Value result, int operand) const {
  if (const auto updated = updated_operand(result)) return operand == *updated;

  const Instruction& instruction = *result.def;
  const Shape& read = instruction.operands[operand].shape();
  if (read.elements() != result.shape().elements() || read.bytes() != result.shape().bytes()) return false;
  if (instruction.op != Op::kFusion) return keeps_positions(instruction.op);

  const auto [reach, is_new] = elementwise_reach_.try_emplace(&instruction);
  if (is_new) reach->second = find_elementwise_reach(*instruction.regions[0]);
  return result.index < kMostResults && reach->second[operand][result.index];
}

}  // namespace pumice
