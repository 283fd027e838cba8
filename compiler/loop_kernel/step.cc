#include "compiler/loop_kernel/step.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "compiler/codegen/fields.h"
#include "compiler/codegen/rows.h"
#include "compiler/codegen/scalar.h"
#include "compiler/passes/regions.h"

namespace pumice {
namespace {

// In simple steps.
constexpr int64_t kAccessCost = 2;
constexpr int64_t kBarrierCost = 12;
constexpr int64_t kMostUnrolledCost = 1024;

constexpr int64_t kMostUnrolledTurns = 4;
constexpr int kMostSubgroupsInTeam = 8;
constexpr int64_t kMostTerms = 1024;  // For one lane, which keeps rounding errors small.

bool describe_hero(const Instruction& hero, LoopStep& step) {
  if (!std::ranges::all_of(hero.regions, [](const auto& region) { return is_elementwise_region(*region); })) {
    return false;
  }
  switch (hero.op) {
    case Op::kDotGeneral:
      step.depth = product(pick(hero.operands[0].dims(), hero.as<DotAttrs>().lhs_contracting));
      return true;
    case Op::kReduce:
      step.depth = hero.operands[0].shape().elements() / hero.shape().elements();
      step.takes_any_order &= is_commutative(*hero.regions[0]);
      return true;
    case Op::kDynamicUpdateSlice: step.tasks = hero.operands[1].shape().elements(); return true;
    case Op::kScatterRows: {
      step.tasks = hero.operands.back().shape().elements();
      const bool has_one_row = hero.operands.back().dims()[0] == 1;
      const bool are_unique = hero.as<ScatterRowsAttrs>().keys == ScatterRowsAttrs::Keys::kUnique;
      return has_one_row || (are_unique && hero.shape().elements() > 1);  // Each thread has its own copy of a scalar.
    }
    default: return false;
  }
}

void add_costs(const Computation& body, LoopStep& step) {
  std::unordered_set<const Instruction*> of_terms;
  if (step.depth > 0) of_terms.insert(step.heroes.begin(), step.heroes.end());
  for (auto it = body.instructions.rbegin(); it != body.instructions.rend(); ++it) {
    const Instruction& member = **it;
    int64_t cost = member.op == Op::kParameter ? kAccessCost : element_cost(member);
    for (const auto& region : member.regions) {
      for (const auto& combining : region->instructions) cost += element_cost(*combining);
    }
    const bool is_of_terms = of_terms.contains(&member);
    (is_of_terms ? step.term_cost : step.task_cost) += cost;
    for (Value operand : member.operands) {
      if (is_of_terms) of_terms.insert(operand.def);
    }
    const bool is_mover = op_class(member.op) == OpClass::kMover && member.op != Op::kReshape;
    step.moves_elements |= is_mover && member.operands[0].shape().elements() > 1;
  }
}

int lanes_for(const LoopStep& step, int group_size, const DeviceInfo& device) {
  if (!step.takes_any_order || step.depth < 4 || step.tasks > group_size) return 1;
  const auto spare = static_cast<int64_t>(group_size / std::bit_ceil<uint64_t>(step.tasks));
  // More than a subgroup costs two barriers.
  const bool is_long = step.depth >= 4 * int64_t{device.subgroup_size} || step.depth == group_size;
  const int64_t most = int64_t{device.subgroup_size} * (is_long ? kMostSubgroupsInTeam : 1);
  return static_cast<int>(std::bit_floor<uint64_t>(std::min({spare, most, step.depth})));
}

}  // namespace

std::optional<LoopStep> loop_step_of(const Instruction& kernel, const DeviceInfo& device) {
  LoopStep step{.instruction = &kernel, .tasks = kernel.shape().elements(), .task_cost = kAccessCost};
  const auto is_ordinary = [&](const Shape& shape) {
    return shape.bytes() > 0 && shape.elements() <= device.max_narrow_elements && shape.bytes() <= kMostBytes;
  };
  if (kernel.op == Op::kCopy) return is_ordinary(kernel.shape()) ? std::optional(step) : std::nullopt;
  if (kernel.op != Op::kFusion || needs_wide_offsets(kernel, device)) return std::nullopt;
  for (const auto& member : kernel.regions[0]->instructions) {
    if (!std::ranges::all_of(member->shapes, is_ordinary)) return std::nullopt;
  }
  step.heroes = heroes_of(kernel);
  step.takes_any_order = true;
  for (const Instruction* hero : step.heroes) {
    if (!describe_hero(*hero, step)) return std::nullopt;
  }
  if (step.depth > 0 && step.heroes[0]->op == Op::kReduce && needs_row_kernel(kernel)) return std::nullopt;
  step.moves_elements = step.depth > 0;
  step.inner_loop_steps = KernelBuilder(kernel, device).hook_loop_steps();
  add_costs(*kernel.regions[0], step);
  return step;
}

StepLayout::StepLayout(const LoopStep& step, int group_size, const DeviceInfo& device)
    : lanes(lanes_for(step, group_size, device)),
      shuffle_lanes(std::min(lanes, device.subgroup_size)),
      turns(ceil_div(step.tasks, group_size / lanes)),
      passes(ceil_div(step.depth, lanes)) {
  const int64_t most_turns = group_size == 1 ? kMostUnrolledTurnsAlone : kMostUnrolledTurns;
  if (turns <= most_turns && turns * (step.task_cost + step.term_cost) <= kMostUnrolledCost) unrolled_turns = turns;
  unrolls_passes = passes <= 1 || unrolled_turns * passes * step.term_cost <= kMostUnrolledCost;

  const int64_t joins = std::bit_width<uint32_t>(shuffle_lanes) - 1 + lanes / shuffle_lanes - 1;
  const int barriers = group_size == 1 ? 0 : step.moves_elements + (lanes > shuffle_lanes ? 2 : 0);
  const int64_t together = joins * 2 * kAccessCost + barriers * kBarrierCost;
  cost = passes > kMostTerms ? kMostElements : turns * (step.task_cost + passes * step.term_cost) + together;
  code_size = unrolled_turns * (step.task_cost + (unrolls_passes ? passes : 1) * step.term_cost) + together;
  loop_steps = turns / unrolled_turns * (unrolls_passes ? 1 : passes + 2) - (turns == 1 && unrolls_passes) +
               (turns * (passes + 1) + joins) * step.inner_loop_steps;
}

}  // namespace pumice
