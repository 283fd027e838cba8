#include "compiler/codegen/excerpt.h"

#include <unordered_map>

#include "graph/builder.h"

namespace pumice {

Excerpt::Excerpt(const Instruction& original, const Values& values)
    : fusion{Op::kFusion, {}, {}, FusionAttrs{}, {}, original.origin} {
  std::unordered_map<const Instruction*, Instruction*> copies;
  for (Values pending = values; !pending.empty();) {
    const Instruction* member = pending.back().def;
    pending.pop_back();
    if (copies.emplace(member, nullptr).second)
      pending.insert(pending.end(), member->operands.begin(), member->operands.end());
  }
  Computation& body = fusion.add_region(std::make_unique<Computation>());
  const auto& members = original.regions[0]->instructions;
  for (int position = 0; position < members.size(); ++position) {
    const auto copy = copies.find(members[position].get());
    if (copy == copies.end()) continue;
    copy->second = &body.append(clone_instruction(*copy->first));
    for (Value& operand : copy->second->operands) operand.def = copies.at(operand.def);
    if (copy->first->op != Op::kParameter) continue;
    operands_.push_back(position);
    fusion.operands.push_back(original.operands[position]);
  }
  Values returned;
  for (Value value : values) {
    returned.push_back(copies.at(value.def)->result(value.index));
    fusion.shapes.push_back(value.shape());
  }
  Builder(body, original.origin).finish(std::move(returned));
}

BufferUse Excerpt::in_original(BufferUse use) const {
  if (use.buffer.kind == BufferRef::Kind::kOperand) use.buffer.index = operands_[use.buffer.index];
  return use;
}

}  // namespace pumice
