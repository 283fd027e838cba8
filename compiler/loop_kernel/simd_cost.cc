#include "compiler/loop_kernel/simd_cost.h"

#include <fmt/format.h>

#include "compiler/codegen/sizing.h"
#include "compiler/codegen/totals.h"

namespace pumice {
namespace {

// In steps on whole registers. A simple step is so much dearer because it allows for gathers.
constexpr double kSimpleStep = 8, kLoadOfNeighbours = 2, kScatter = 12, kTurnOfLoop = 64;
constexpr int kMostSimdSums = 8, kMostCostOfEpilogues = 1024;

// What `compute` loads for each of `sums` registers of neighbouring tasks.
double loads_of(const LoopStep& step, int lanes, int sums, const std::function<void(Emitter&, const Index&)>& compute) {
  Emitter trial([](CodeBlock& block, Value parameter, const Index& offset) {
    return block.load(fmt::format("{}", fmt::ptr(parameter.def)), parameter.dtype(), offset);
  });
  LaneAlgebra& algebra = trial.algebra();
  const Index lane = algebra.start_lanes(lanes, false);
  const int64_t run = int64_t{lanes} * sums, row = step.simd_row > 0 ? step.simd_row : step.tasks;
  const RowPiece piece(trial.block(), algebra.common_variable("piece", ceil_div(row, run)), run, row);
  const Index first = algebra.common_variable("row", step.tasks / row) * row + piece.start();
  for (int64_t k = 0; k < sums; ++k) compute(trial, first + lane + k * lanes);
  return kLoadOfNeighbours * trial.block().simd_load_cost() / sums;
}

}  // namespace

Value written_by(Value result) {
  if (result.op() == Op::kScatterRows) return result.def->operands.back();
  return result.op() == Op::kDynamicUpdateSlice ? result.def->operands[1] : result;
}

int simd_sums(const LoopStep& step, int lanes) {
  const auto most = std::clamp<int64_t>(kMostCostOfEpilogues / (step.task_cost + step.term_cost), 1, kMostSimdSums);
  if (step.simd_row > 0) return registers_for_row(step.simd_row, lanes, static_cast<int>(most));
  return step.tasks % lanes == 0 ? dividing_power_of_two(step.tasks / lanes, static_cast<int>(most)) : 1;
}

SimdAccesses simd_accesses_of(const LoopStep& step, int lanes) {
  const Values& results = step.instruction->regions[0]->returned();
  SimdAccesses accesses{.task = kScatter * static_cast<double>(results.size())};
  std::optional<Totals> totals;
  if (step.depth > 0) {
    const Totals& sums = totals.emplace(step.heroes, "trial");
    accesses.term = loads_of(step, lanes, simd_sums(step, lanes), [&](Emitter& trial, const Index& task) {
      sums.take_terms(trial, sums.variables(0), task, {trial.algebra().common_variable("pass", step.depth)}, "",
                      "true");
    });
  }
  accesses.task += loads_of(step, lanes, 1, [&](Emitter& trial, const Index& task) {
    if (totals) totals->bind(trial, totals->variables(0), task);
    for (Value result : results) trial.element(written_by(result), task);
  });
  return accesses;
}

int64_t simd_cost(const LoopStep& step, const StepLayout& layout) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const SimdAccesses accesses = step.simd_accesses.value_or(SimdAccesses{});
  const double of_task = real(step.task_cost - step.task_accesses) + accesses.task;
  const double of_term = real(step.term_cost - step.term_accesses) + accesses.term;
  const int64_t loop_turns =
      layout.turns / layout.unrolled_turns * (layout.unrolls_passes ? 1 : layout.looped_passes / layout.terms_at_once);
  const double steps = real(layout.turns) * (of_task + real(layout.passes) * of_term) + real(loop_turns) * kTurnOfLoop;
  return static_cast<int64_t>(steps / kSimpleStep);
}

}  // namespace pumice
