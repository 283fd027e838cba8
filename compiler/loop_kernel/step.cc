#include "compiler/loop_kernel/step.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "compiler/codegen/fields.h"
#include "compiler/codegen/rows.h"
#include "compiler/codegen/scalar.h"
#include "compiler/codegen/sizing.h"
#include "compiler/loop_kernel/simd_cost.h"
#include "compiler/passes/regions.h"

namespace pumice {
namespace {

// In simple steps.
constexpr int64_t kAccessCost = 2;
constexpr int64_t kBarrierCost = 12;
constexpr int64_t kMostUnrolledCost = 1024;

constexpr int64_t kMostUnrolledTurns = 4;
constexpr int64_t kSimdTurnCost = 256, kMostAtOnce = 16;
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
    if (member.op == Op::kParameter) (is_of_terms ? step.term_accesses : step.task_accesses) += cost;
    for (Value operand : member.operands) {
      if (is_of_terms) of_terms.insert(operand.def);
    }
    const bool is_mover = op_class(member.op) == OpClass::kMover && member.op != Op::kReshape;
    step.moves_elements |= is_mover && member.operands[0].shape().elements() > 1;
  }
}

bool has_many_simd_turns(const LoopStep& step, const DeviceInfo& device) {
  const int lanes = device.simd_lanes();
  return lanes > 0 && step.tasks > kMostUnrolledTurns * lanes;
}

// Lanes load from neighbouring places only while they are in one row, and none is spare.
int64_t simd_row_of(const LoopStep& step, const Dims& task_dims, int lanes) {
  const int64_t last = task_dims[non_unit_dims(task_dims).back()];
  const int64_t row = step.moves_elements && last >= lanes ? last : step.tasks;
  const bool has_lone_sums = step.depth > 0 && step.tasks / lanes % 2 == 1;
  return row % lanes != 0 || has_lone_sums ? row : 0;
}

// A turn of a loop is dear for a CPU driver, so each takes tasks or terms worth kSimdTurnCost.
int most_at_once(int64_t cost_of_each) {
  return static_cast<int>(std::clamp<int64_t>(kSimdTurnCost / cost_of_each, 1, kMostAtOnce));
}

void fill_simd_turns(const LoopStep& step, int lanes, StepLayout& layout) {
  // The driver's time to compile grows with the square of the loads by lane that follow each other.
  if (layout.turns > layout.unrolled_turns && layout.passes * step.term_cost > kSimdTurnCost)
    layout.unrolls_passes = layout.passes <= 1;
  if (step.simd_row > 0) {
    layout.row = step.simd_row;
    layout.unrolled_turns =
        step.depth > 0 ? simd_sums(step, lanes) : registers_for_row(layout.row, lanes, most_at_once(step.task_cost));
    layout.turns =
        step.tasks / layout.row * ceil_div(layout.row, layout.unrolled_turns * lanes) * layout.unrolled_turns;
    layout.unrolls_passes = layout.passes <= most_at_once(std::max<int64_t>(step.term_cost, 1) * layout.unrolled_turns);
  } else if (layout.unrolled_turns == 1 && layout.unrolls_passes && step.tasks % lanes == 0) {
    const int64_t cost = step.task_cost + layout.passes * step.term_cost;
    layout.unrolled_turns = dividing_power_of_two(layout.turns, most_at_once(cost));
  } else if (layout.unrolled_turns == 1 && !layout.unrolls_passes) {
    layout.unrolled_turns = simd_sums(step, lanes);
  }
  if (layout.unrolls_passes) return;
  const int64_t whole_passes = step.depth / layout.lanes;
  const int64_t most = std::min<int64_t>(most_at_once(step.term_cost * layout.unrolled_turns), whole_passes);
  layout.terms_at_once = static_cast<int64_t>(std::bit_floor<uint64_t>(most));
  if (layout.terms_at_once > 1) layout.looped_passes = whole_passes - whole_passes % layout.terms_at_once;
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
  if (kernel.op == Op::kCopy) {
    if (has_many_simd_turns(step, device)) step.simd_row = simd_row_of(step, kernel.shape().dims, device.simd_lanes());
    return is_ordinary(kernel.shape()) ? std::optional(step) : std::nullopt;
  }
  if (kernel.op != Op::kFusion || kernel.as<FusionAttrs>().parts > 1 || needs_wide_offsets(kernel, device))
    return std::nullopt;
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
  if (has_many_simd_turns(step, device)) {
    const Value written = written_by(step.heroes.empty() ? kernel.regions[0]->returned()[0] : step.heroes[0]->result());
    step.simd_row = simd_row_of(step, written.dims(), device.simd_lanes());
    step.simd_accesses = simd_accesses_of(step, device.simd_lanes());
  }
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

  looped_passes = passes;
  if (group_size == device.simd_lanes()) fill_simd_turns(step, group_size, *this);
  if (unrolls_passes) looped_passes = 0;

  const int64_t joins = std::bit_width<uint32_t>(shuffle_lanes) - 1 + lanes / shuffle_lanes - 1;
  const int barriers = group_size == 1 ? 0 : step.moves_elements + (lanes > shuffle_lanes ? 2 : 0);
  const int64_t together = joins * 2 * kAccessCost + barriers * kBarrierCost;
  cost = passes > kMostTerms ? kMostElements : turns * (step.task_cost + passes * step.term_cost) + together;
  if (step.simd_accesses && passes <= kMostTerms && group_size == device.simd_lanes())
    cost = simd_cost(step, *this) + together;
  const int64_t written_passes = passes - looped_passes + (unrolls_passes ? 0 : terms_at_once);
  code_size = unrolled_turns * (step.task_cost + written_passes * step.term_cost) + together;
  loop_steps = turns / unrolled_turns * (unrolls_passes ? 1 : passes + 2) - (turns == 1 && unrolls_passes) +
               (turns * (passes + 1) + joins) * step.inner_loop_steps;
}

}  // namespace pumice
