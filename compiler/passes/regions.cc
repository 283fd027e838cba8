#include "compiler/passes/regions.h"

#include <algorithm>

namespace pumice {
namespace {

void keep_parameters(Computation& region, const Dims& parameters) {
  const int count = region.parameter_count();
  auto originals = std::exchange(region.instructions, {});
  for (int64_t number : parameters) region.append(std::move(originals[number]));
  for (size_t i = count; i < originals.size(); ++i) region.append(std::move(originals[i]));
}

void keep_results(Computation& region, const Dims& results) {
  const Values originals = std::exchange(region.returned(), {});
  for (int64_t index : results) region.returned().push_back(originals[index]);
}

}  // namespace

Values rebuild_control(Instruction& control, const Dims& parameters, const Dims& results, Builder& builder) {
  const int first = first_passed_operand(control);
  Values operands(control.operands.begin(), control.operands.begin() + first);
  for (int64_t number : parameters) operands.push_back(control.operands[first + number]);
  Instruction& rebuilt = builder.add(control.op, std::move(operands), {}, control.attributes);
  rebuilt.has_effects = control.has_effects;

  for (auto& region : std::exchange(control.regions, {})) {
    const bool is_condition = control.op == Op::kWhile && rebuilt.regions.empty();
    if (!is_condition) keep_results(*region, results);
    keep_parameters(*region, parameters);
    rebuilt.add_region(std::move(region));
  }

  Values replacements(control.shapes.size());
  for (int64_t index : results) {
    replacements[index] = rebuilt.result(static_cast<int>(rebuilt.shapes.size()));
    rebuilt.shapes.push_back(control.shapes[index]);
  }
  return replacements;
}

bool is_elementwise_region(const Computation& region) {
  return std::ranges::all_of(region.instructions, [](const auto& instruction) {
    const Op op = instruction->op;
    if (op == Op::kReturn) return true;
    return (op == Op::kParameter || op == Op::kConstant || is_elementwise(op)) && instruction->shape().rank() == 0;
  });
}

Values map_region(const Computation& region, const Values& arrays, Builder& builder) {
  const auto widened = region.clone();
  for (const auto& instruction : widened->instructions) {
    for (Shape& shape : instruction->shapes) shape.dims = arrays[0].dims();
  }
  return builder.inline_region(*widened, arrays);
}

}  // namespace pumice
