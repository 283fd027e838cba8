#include "compiler/codegen/matmul_problem.h"

#include <algorithm>

#include "compiler/codegen/scalar.h"

namespace pumice {
namespace {

constexpr int kWidestHook = 16;  // Elements.
constexpr int kHighestUnrolledCost = 512;
constexpr int kMostSplitsToFill = 128;  // One thread adds them all.

MatmulOperand operand_of(Value value, const Dims& batch, const Dims& contracting, const KernelBuilder& probe) {
  const Dims free = other_dims(value.shape().rank(), concat(batch, contracting));
  MatmulOperand operand{value, {batch, free, contracting}, product(pick(value.dims(), free))};
  if (value.shape().elements() > 0) {
    operand.along_k = operand.lines == 1 || probe.fastest_axis({value}, operand.axes) == 2;
  }
  return operand;
}

// Defines what every kernel of a matmul has: its sizes, Element, and Element's arithmetic.
ElementType define_product(KernelBuilder& builder, const Matmul& matmul) {
  builder.define("BATCHES", matmul.batches);
  builder.define("ROWS", matmul.rows());
  builder.define("COLUMNS", matmul.columns());
  return define_sums(builder, matmul.accumulator);
}

Launch sum_launch(const Matmul& matmul, int64_t splits, const BufferRef& partials) {
  KernelBuilder builder(matmul.fusion, matmul.device);
  const ElementType element = define_product(builder, matmul);
  const int64_t loop_limit = matmul.device.quirks.max_loop_steps;
  if (loop_limit > 0 && splits > loop_limit / 2) {
    fail_at(matmul.dot, Code::kUnimplemented, "a sum of {} products takes more loop steps than the driver of {} allows",
            matmul.depth, matmul.device.name);
  }
  builder.define_offset("OUTPUTS", matmul.outputs());
  builder.define("SPLITS", splits);
  if (splits > 0) builder.read_hook("read_partial", element, {partials});
  builder.store_hook("store", element, {matmul.result}, {matmul.result_axes});
  const int group_size = group_size_for(matmul.device, matmul.outputs());
  return builder.finish({"matmul_sum"}, group_size, ceil_div(matmul.outputs(), group_size),
                        matmul.outputs() * (splits + 1));
}

}  // namespace

DType accumulator_of(const Instruction& hero) {
  const DType result = hero.shape().dtype;
  if (is_float(result)) {
    const bool wide =
        result == DType::kF64 || hero.operands[0].dtype() == DType::kF64 || hero.operands[1].dtype() == DType::kF64;
    return wide ? DType::kF64 : DType::kF32;
  }
  // Narrow integers wrap at the end as they would have at each step, and a bool is true where its count is not zero.
  if (byte_width(result) == 8) return result;
  return is_signed(result) ? DType::kI32 : DType::kU32;
}

ElementType define_sums(KernelBuilder& builder, DType accumulator) {
  if (is_float(accumulator)) {
    builder.define("add(a, b)", "((a) + (b))");
    builder.define("multiply_add(a, b, c)", "fma(a, b, c)");
  } else {
    builder.define("Wrapping", register_type(unsigned_type(bit_width(accumulator))));
    builder.define("add(a, b)", "Element(Wrapping(a) + Wrapping(b))");
    builder.define("multiply_add(a, b, c)", "Element(Wrapping(a) * Wrapping(b) + Wrapping(c))");
  }
  return builder.element_type("Element", {accumulator});
}

Matmul::Matmul(const Instruction& fusion, const DeviceInfo& device)
    : fusion(fusion),
      device(device),
      dot(*heroes_of(fusion).front()),
      accumulator(accumulator_of(dot)),
      result(dot.result()) {
  const auto& attrs = dot.as<DotAttrs>();
  const KernelBuilder probe(fusion, device);
  lhs = operand_of(dot.operands[0], attrs.lhs_batch, attrs.lhs_contracting, probe);
  rhs = operand_of(dot.operands[1], attrs.rhs_batch, attrs.rhs_contracting, probe);
  batches = product(pick(lhs.value.dims(), attrs.lhs_batch));
  depth = product(pick(lhs.value.dims(), attrs.lhs_contracting));

  const Dims all = iota_dims(dot.shape().rank());
  const auto first_row = all.begin() + std::ssize(attrs.lhs_batch);
  const auto first_column = first_row + std::ssize(lhs.axes[1]);
  result_axes = {{all.begin(), first_row}, {first_row, first_column}, {first_column, all.end()}};
}

void Matmul::swap_operands() {
  std::swap(lhs, rhs);
  std::swap(result_axes[1], result_axes[2]);
}

MatmulKernel::MatmulKernel(const Matmul& matmul, Operands operands)
    : matmul_(matmul),
      operands_(operands),
      builder_(matmul.fusion, matmul.device),
      element_(define_product(builder_, matmul)) {}

void MatmulKernel::load_blocks(const OperandBlock& lhs, const OperandBlock& rhs) {
  builder_.define("PACKED_OPERANDS", operands_ == Operands::kPacked);
  load_block("lhs", matmul_.lhs, lhs);
  load_block("rhs", matmul_.rhs, rhs);
}

void MatmulKernel::load_block(std::string_view side, const MatmulOperand& operand, const OperandBlock& block) {
  const auto named = [&](std::string_view name) { return fmt::format("{}_{}", side, name); };
  const int width = operand.along_k ? dividing_power_of_two(matmul_.depth | block.depth, kWidestHook)
                                    : dividing_power_of_two(operand.lines | block.lines, kWidestHook);
  builder_.define(named("LINES"), operand.lines);
  builder_.define(named("RAGGED"), operand.lines % block.tile_lines != 0);
  builder_.define(named("BLOCK_LINES"), block.lines);
  builder_.define(named("BLOCK_DEPTH"), block.depth);
  builder_.define(named("VECTOR_LINES"), operand.along_k ? 1 : width);
  builder_.define(named("VECTOR_DEPTH"), operand.along_k ? width : 1);
  builder_.define(named("WIDTH"), width);
  const View view{operand.axes, operand.along_k ? 2 : 1, width};
  if (operands_ == Operands::kPacked) {
    builder_.load_words_hook(named("load"), operand.value, view);
  } else {
    builder_.load_hook(named("load"), element_, {operand.value}, view);
  }
}

int64_t MatmulKernel::split_depth(const MatmulLayout& layout) const {
  if (layout.split_depth > 0) return layout.split_depth;
  const int64_t turns = ceil_div(matmul_.depth, layout.turn_depth);
  const int64_t useful_splits = std::min(layout.wanted_groups / layout.groups, turns / layout.least_turns);
  const int64_t filling_turns = ceil_div(turns, std::clamp<int64_t>(useful_splits, 1, kMostSplitsToFill));
  return layout.turn_depth * allowed_turns(matmul_.device, builder_, filling_turns,
                                           1 + (layout.loads_per_turn - 1) * builder_.hook_loop_steps());
}

Launches MatmulKernel::finish(const MatmulLayout& layout, Launches before) {
  const int64_t split_depth = this->split_depth(layout);
  const int64_t splits =
      ceil_div(matmul_.depth - (layout.first_split_takes_rest ? matmul_.depth % layout.turn_depth : 0), split_depth);
  const int store_width = dividing_power_of_two(matmul_.columns() | layout.store_run, kWidestHook);
  builder_.define("DEPTH", matmul_.depth);
  builder_.define("STEP_DEPTH", layout.step_depth);
  builder_.define("SPLITS", splits);
  builder_.define("SPLIT_DEPTH", split_depth);
  builder_.define("GROUPS_PER_SPLIT", layout.groups);
  const bool has_long_epilogue = splits == 1 && fused_cost(matmul_.fusion) * layout.sums > kHighestUnrolledCost;
  const bool has_slow_compiler = matmul_.device.family == KernelFamily::kCpu && !layout.store_view;
  builder_.define("FOR_RUNS", has_long_epilogue || has_slow_compiler ? "NO_UNROLL" : "UNROLL");
  builder_.define("SUMS", layout.sums);
  builder_.define("STORE_RUN", layout.store_run);
  builder_.define("STORE_WIDTH", store_width);

  Launches result = std::move(before);
  BufferRef partials;
  if (splits > 1) {
    partials = result.add_scratch(splits * matmul_.outputs() * byte_width(matmul_.accumulator));
    builder_.write_hook("write_partial", element_, {partials});
  } else {
    builder_.store_hook("store", element_, {matmul_.result},
                        layout.store_view.value_or(View{matmul_.result_axes, 2, store_width}));
  }
  result.launches.push_back(
      builder_.finish(layout.templates, layout.group_size, layout.groups * splits, matmul_.outputs() * matmul_.depth));
  if (splits > 1) result.launches.push_back(sum_launch(matmul_, splits, partials));
  return result;
}

Launches emit_zero_matmul(const Matmul& matmul) { return {{sum_launch(matmul, 0, {})}}; }

}  // namespace pumice
