#include "compiler/passes/passes.h"

#include "compiler/linalg/lower.h"
#include "compiler/passes/lower_complex.h"
#include "compiler/passes/lower_fft.h"
#include "compiler/passes/steps.h"
#include "compiler/passes/widen_small_dot.h"

namespace pumice {
namespace {

// Real programs settle in three or four rounds. The limit keeps the time linear for any other.
constexpr int kMaxRounds = 8;

void clean_up(Computation& entry, bool fully) {
  if (!fully) remove_empty_arrays(entry);
  remove_dead_code(entry);
  for (int round = 0; fully && round < kMaxRounds; ++round) {
    bool changed = simplify(entry);
    changed |= merge_common_subexpressions(entry);
    if (!changed) return;
    remove_dead_code(entry);
  }
}

bool changes_width(const Instruction& instruction) {
  return instruction.op == Op::kBitcastConvert &&
         bit_width(instruction.operands[0].dtype()) != bit_width(instruction.shape().dtype);
}

}  // namespace

void optimize(Module& module, bool fully) {
  inline_calls(*module.entry);
  remove_idle_moves(module);
  clean_up(*module.entry, fully);
  if (!fully) return;
  bool changed = false;
  for_each_computation(*module.entry, [&](Computation& computation) {
    changed |= rewrite(computation, pair_rounds);
    changed |= compute_in_row_blocks(computation);
  });
  if (changed) clean_up(*module.entry, fully);
}

void lower(Module& module, const DeviceInfo& device) {
  const bool tunes_for_simd = device.wants_optimisation && device.simd_lanes() > 0;
  bool changed = false;
  for_each_computation(*module.entry, [&](Computation& computation) {
    changed |= lower_linalg(computation, device);
    changed |= orient_dots(computation);
    changed |= lower_convolutions(computation);
    if (device.wants_optimisation) changed |= add_into_scatters(computation);
    changed |= rewrite(computation, [&](Instruction& instruction, Builder& builder) -> std::optional<Values> {
      if (instruction.op == Op::kScatter) return lower_scatter(instruction, builder, device);
      if (instruction.op == Op::kFft) return Values{lower_fft(instruction, builder, device)};
      if (is_complex_dot(instruction)) return Values{lower_complex_dot(instruction, builder)};
      if (instruction.op == Op::kDotGeneral) return widen_small_dot(instruction, builder, device);
      if (instruction.op == Op::kConcatenate) return split_concatenate(instruction, builder);
      if (changes_width(instruction)) return Values{lower_bitcast(instruction, builder)};
      return std::nullopt;
    });
    // Afterwards, since the steps above may make products and sums.
    changed |= rewrite(computation, [&](Instruction& instruction, Builder& builder) -> std::optional<Values> {
      if (is_long_dot(instruction, device)) return Values{lower_long_dot(instruction, builder)};
      return widen_sum(instruction, builder);
    });
    if (device.wants_optimisation) changed |= rewrite(computation, expand_short_reduce);
    if (tunes_for_simd) changed |= rewrite(computation, expand_short_window);
  });
  if (tunes_for_simd) changed |= transpose_weights(*module.entry, device.simd_lanes());
  if (changed) clean_up(*module.entry, device.wants_optimisation);
}

}  // namespace pumice
