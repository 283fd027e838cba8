// Matmuls on SIMD registers: which operand lies along the lanes, which are stored in a better form first, and the sizes
// for matmul_simd.kernel and matmul_dots.kernel.
#include <algorithm>
#include <bit>
#include <limits>

#include "compiler/codegen/matmul_kernels.h"
#include "compiler/codegen/staging.h"

namespace pumice {
namespace {

// A turn of a loop costs the driver some 60 cycles and a masked move for each sum, so each should make many products.
// But it takes 0.1 s to compile 150, which only a large product repays.
constexpr int kProductsInSmallTurn = 48, kProductsInTurn = 256, kProductsInLargeTurn = 512;
constexpr double kSmallProduct = 1 << 21, kLargeProduct = 1 << 28;
constexpr int kDeepestTurn = 64;

// More than 8 sums spill, which pays only where the right operand is dear to load.
constexpr int kTileRows = 4, kTileRowsFromAfar = 8, kMostSums = 16;
constexpr int kPanelRegisters = 2;
constexpr int kCachedBytes = 128 << 10;
// For few rows, tiles sweep across a large operand, this much of its depth at a time. More rows would have more partial
// sums to store than that saves.
constexpr int kSweptDepth = 128, kMostSweepingRows = 32, kMostSweeps = 128;
// Where a small result has a long sum, all tiles take one slab of the depth before the next, while it is in the cache.
constexpr int64_t kSlabBytes = 512 << 10, kLeastSlabDepth = 256, kFewestSlabs = 8, kMostPartialBytes = 32 << 20;

// Estimates, in the time of one multiplication of registers.
constexpr double kStoreCost = 1.2, kTransposeCost = 3, kGatherCost = 1.5, kPrologueCost = 8, kJoinCost = 7;
constexpr double kStrideCost = 0.25;  // For each product, where a tile's terms lie far apart in a large operand.
constexpr double kLeastProductsToStage = 1 << 18;
constexpr double kImpossible = std::numeric_limits<double>::infinity();

double products_of(const Matmul& matmul) {
  return static_cast<double>(matmul.outputs()) * static_cast<double>(matmul.depth);
}

// Whether its elements come from memory as whole words, with no arithmetic or test.
bool is_plain_words(Value value) {
  const auto only_moves = [](Op op) {
    return op_class(op) == OpClass::kMover && op != Op::kPad && op != Op::kConcatenate;
  };
  while (value.op() == Op::kReshape || only_moves(value.op())) value = value.def->operands[0];
  return value.op() == Op::kParameter && byte_width(value.dtype()) >= 4;
}

// A convolution's windows repeat the elements of this.
Value behind_windows(Value value) { return value.op() == Op::kView ? value.def->operands[0] : value; }

// Neighbours that a lane loads as one word.
int word_width(const MatmulOperand& operand) {
  Value source = operand.value;
  while (!source.def->operands.empty()) source = source.def->operands[0];
  return std::max(4 / byte_width(source.dtype()), 1);
}

// 0 where the product is not taken in slabs.
int64_t slab_depth(const Matmul& matmul) {
  const int64_t depth = kSlabBytes / ((matmul.rows() + matmul.columns()) * byte_width(matmul.accumulator));
  const bool rereads = std::min(matmul.rows(), matmul.columns()) > kTileRowsFromAfar;
  if (!rereads || depth < kLeastSlabDepth) return 0;
  const int64_t slabs = matmul.depth / depth;
  return slabs >= kFewestSlabs && slabs <= kMostPartialBytes / byte_width(matmul.accumulator) / matmul.outputs() ? depth
                                                                                                                 : 0;
}

bool is_strided(const MatmulOperand& operand, const Matmul& matmul) {
  return !operand.along_k && slab_depth(matmul) == 0 &&
         operand.lines * matmul.depth > kCachedBytes / byte_width(matmul.accumulator);
}

bool suits_panels(const MatmulOperand& operand, const Matmul& matmul) {
  return is_strided(operand, matmul) && operand.lines > kPanelRegisters * int64_t{matmul.device.simd_lanes()} &&
         behind_windows(operand.value) == operand.value;
}

// With the right operand's columns along the lanes.
struct LanePlan {
  Matmul matmul;
  bool stages_lhs = false, stages_rhs = false;
  double cost = kImpossible;
};

LanePlan plan_lanes(const Matmul& matmul) {
  LanePlan plan{matmul};
  const int lanes = matmul.device.simd_lanes();
  if (matmul.columns() < lanes) return plan;
  const double registers = products_of(matmul) / static_cast<double>(matmul.columns()) *
                           static_cast<double>(ceil_div(matmul.columns(), lanes));
  plan.cost = registers;
  // Tells whether storing the value costs less than reading it as it is.
  const auto weigh = [&](Value value, double per_element, double unstaged) {
    const int64_t elements = value.shape().elements();
    const bool fits = elements <= std::min(matmul.device.max_allocation_bytes, kMostBytes / 4) / 16;
    const double staged = fits && products_of(matmul) >= kLeastProductsToStage
                              ? per_element * static_cast<double>(elements)
                              : kImpossible;
    plan.cost += std::min(staged, unstaged);
    return staged < unstaged;
  };

  const double lhs_loads = registers / kPanelRegisters;
  const double lhs_strides = is_strided(matmul.lhs, matmul) ? registers * kStrideCost : 0;
  const double spared = suits_panels(matmul.lhs, matmul) ? lhs_strides : 0;
  plan.cost += lhs_strides - spared;
  plan.stages_lhs = weigh(behind_windows(matmul.lhs.value), kStoreCost,
                          spared + (is_plain_words(matmul.lhs.value) ? 0 : lhs_loads * kPrologueCost));

  const bool is_plain = is_plain_words(matmul.rhs.value);
  const double rhs_loads = registers / even_piece(matmul.rows(), is_plain ? kTileRowsFromAfar : kMostSums);
  const double load_cost = (is_plain ? 0 : kPrologueCost) + (matmul.rhs.along_k ? kGatherCost * lanes : 0);
  plan.stages_rhs = weigh(matmul.rhs.value, matmul.rhs.along_k ? kTransposeCost : kStoreCost,
                          rhs_loads * load_cost + (is_strided(matmul.rhs, matmul) ? registers * kStrideCost : 0));

  if (!contains(matmul.result_axes[2], non_unit_dims(matmul.result.dims()).back())) {
    const auto is_whole = [&](const Shape& shape) { return shape.elements() == matmul.outputs(); };
    const auto is_read_whole = [&](Value parameter) { return is_whole(parameter.shape()); };
    const auto arrays =
        std::ranges::count_if(matmul.fusion.regions[0]->parameters(), is_read_whole) + std::ssize(matmul.fusion.shapes);
    plan.cost += kGatherCost * static_cast<double>(matmul.outputs() * arrays);
  }
  return plan;
}

int dots_width(const Matmul& matmul) {
  return dividing_power_of_two(matmul.depth, std::max(word_width(matmul.lhs), word_width(matmul.rhs)));
}

double cost_of_dots(const Matmul& matmul) {
  const int lanes = matmul.device.simd_lanes();
  if (!matmul.lhs.along_k || !matmul.rhs.along_k || matmul.depth < int64_t{lanes} * dots_width(matmul))
    return kImpossible;
  double per_register = 1.4;
  if (!is_plain_words(matmul.lhs.value)) per_register += kPrologueCost / even_piece(matmul.columns(), 4);
  if (!is_plain_words(matmul.rhs.value)) per_register += kPrologueCost / even_piece(matmul.rows(), 4);
  return products_of(matmul) / lanes * per_register + kJoinCost * static_cast<double>(matmul.outputs());
}

// As [batch, panel, k, line], with the last panel padded.
void store_in_panels(MatmulOperand& operand, int64_t width, const Matmul& matmul, Staging& staging) {
  const int64_t panels = ceil_div(operand.lines, width);
  const Value stored = staging.store(operand.value, [&](Builder& builder, Value value) {
    const Dims order = concat(operand.axes[0], concat(operand.axes[1], operand.axes[2]));
    value = builder.reshape(builder.transpose(builder.convert(value, matmul.accumulator), order),
                            {matmul.batches, operand.lines, matmul.depth});
    if (const int64_t spare = panels * width - operand.lines; spare > 0) {
      value = builder.add_value(Op::kPad, {value, builder.zeros({value.dtype(), {}})},
                                {value.dtype(), {matmul.batches, panels * width, matmul.depth}},
                                PadAttrs{{0, 0, 0}, {0, spare, 0}, {0, 0, 0}});
    }
    return builder.transpose(builder.reshape(value, {matmul.batches, panels, width, matmul.depth}), {0, 1, 3, 2});
  });
  operand = {stored, {{0}, {1, 3}, {2}}, operand.lines};
}

void stage_lhs(Matmul& matmul, Staging& staging) {
  if (suits_panels(matmul.lhs, matmul)) return store_in_panels(matmul.lhs, matmul.device.simd_lanes(), matmul, staging);
  Value& lhs = matmul.lhs.value;
  const Instruction* windows = lhs.op() == Op::kView ? lhs.def : nullptr;
  lhs = staging.store(behind_windows(lhs),
                      [&](Builder& builder, Value value) { return builder.convert(value, matmul.accumulator); });
  if (windows)
    lhs = staging.builder().add_value(Op::kView, {lhs}, {lhs.dtype(), windows->shape().dims}, windows->attributes);
}

// A run that moves back would lie in two panels, so ragged columns make one.
void stage_rhs(Matmul& matmul, Staging& staging) {
  const int64_t width = int64_t{kPanelRegisters} * matmul.device.simd_lanes();
  store_in_panels(matmul.rhs, matmul.columns() % width == 0 ? width : matmul.columns(), matmul, staging);
}

// A turn that covers whole inner dimensions of k, or divides one, needs no division to find its terms.
int turn_depth(const Matmul& matmul, int wanted) {
  if (matmul.depth < std::min(2 * wanted, kDeepestTurn)) return static_cast<int>(matmul.depth);
  const Dims sizes = pick(matmul.lhs.value.dims(), matmul.lhs.axes[2]);
  int64_t inner = 1;
  for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
    if (inner * *size < std::min(2 * wanted, kDeepestTurn)) {
      inner *= *size;
      continue;
    }
    int64_t part = std::max<int64_t>(wanted / inner, 1);
    while (*size % part != 0) --part;
    inner *= part;
    break;
  }
  return 2 * inner >= wanted ? static_cast<int>(inner) : static_cast<int>(std::min<int64_t>(wanted, matmul.depth));
}

int products_in_turn(const Matmul& matmul) {
  if (products_of(matmul) < kSmallProduct) return kProductsInSmallTurn;
  return products_of(matmul) < kLargeProduct || matmul.depth < 4 * int64_t{kDeepestTurn} ? kProductsInTurn
                                                                                         : kProductsInLargeTurn;
}

MatmulLayout simd_layout(const Matmul& matmul, int tile_rows, int tile_columns, int depth) {
  return {.group_size = matmul.device.simd_lanes(),
          .groups = matmul.batches * ceil_div(matmul.rows(), tile_rows) * ceil_div(matmul.columns(), tile_columns),
          .wanted_groups = int64_t{2} * matmul.device.compute_units,
          .step_depth = depth,
          .turn_depth = depth,
          .least_turns = 4096 / depth + 1,
          .first_split_takes_rest = true,
          .split_depth = round_up(slab_depth(matmul), depth)};
}

// The right operand is near where it is small or in panels, so that a tile finds its terms in the cache.
struct LaneTile {
  LaneTile(const Matmul& matmul, bool is_near) {
    const int lanes = matmul.device.simd_lanes();
    const auto widest = static_cast<int>(std::min<int64_t>(word_width(matmul.rhs), matmul.columns() / lanes));
    width = matmul.rhs.along_k ? 1 : dividing_power_of_two(matmul.columns(), widest);
    rows = even_piece(matmul.rows(), !is_plain_words(matmul.rhs.value) ? kMostSums
                                     : is_near                         ? kTileRows
                                                                       : kTileRowsFromAfar);

    // Few rows are bound by memory, which delivers long runs fastest.
    const int most = is_near && rows > 1
                         ? kPanelRegisters
                         : static_cast<int>(std::bit_floor<unsigned>(std::max(kMostSums / (rows * width), 1)));
    const int64_t vectors = matmul.columns() / width;
    const int dividing = dividing_power_of_two(vectors / lanes, most);
    is_one_run = vectors % lanes == 0 && dividing >= std::min<int64_t>({most, kPanelRegisters, vectors / lanes});
    registers = is_one_run ? dividing : even_piece(ceil_div(vectors, lanes), most);

    const int products =
        is_near ? products_in_turn(matmul) : std::min(2 * products_in_turn(matmul), kProductsInLargeTurn);
    depth = turn_depth(
        matmul,
        static_cast<int>(std::bit_floor<unsigned>(std::clamp(
            products / sums(), 2, matmul.depth < 2 * int64_t{kDeepestTurn} ? kDeepestTurn / 2 : kDeepestTurn))));
  }
  int sums() const { return rows * registers * width; }

  int rows, registers, width, depth;
  bool is_one_run;  // Else each register is a run, and the last may move back.
};

Launches emit_lanes(LanePlan plan) {
  Matmul& matmul = plan.matmul;
  Staging staging(matmul.fusion, matmul.device);
  if (plan.stages_lhs) stage_lhs(matmul, staging);
  if (plan.stages_rhs) stage_rhs(matmul, staging);
  const bool is_near = plan.stages_rhs || !is_strided(matmul.rhs, matmul);
  const LaneTile tile(matmul, is_near);
  const int lanes = matmul.device.simd_lanes(), columns = tile.registers * lanes * tile.width;

  MatmulKernel kernel(matmul);
  KernelBuilder& builder = kernel.builder();
  builder.use_simd(true);
  staging.bind(builder);
  const View run{matmul.rhs.axes, 1, tile.width, lanes, tile.is_one_run ? tile.registers : 1, true, tile.depth};
  builder.load_hook("lhs_load", kernel.element(), {matmul.lhs.value},
                    {.axes = matmul.lhs.axes, .vector_axis = kNoAxis, .lanes = lanes, .steps = tile.depth});
  builder.load_hook("rhs_load", kernel.element(), {matmul.rhs.value}, run);
  builder.define("TILE_ROWS", tile.rows);
  builder.define("WIDTH", tile.width);
  builder.define("RUN_REGISTERS", run.registers);
  builder.define("ROW_RUNS", tile.registers / run.registers);

  MatmulLayout layout = simd_layout(matmul, tile.rows, columns, tile.depth);
  layout.templates = {"matmul_simd"};
  layout.sums = tile.sums();
  layout.store_view = {matmul.result_axes, 2, tile.width, lanes, run.registers, tile.is_one_run};
  const bool sweeps = !is_near && tile.registers * tile.width <= kPanelRegisters &&
                      matmul.rows() <= kMostSweepingRows && matmul.depth <= int64_t{kSweptDepth} * kMostSweeps;
  if (sweeps) layout.split_depth = round_up(kSweptDepth, tile.depth);
  const int64_t panel_bytes =
      (layout.split_depth > 0 ? layout.split_depth : matmul.depth) * columns * byte_width(matmul.accumulator);
  builder.define(
      "BLOCK_TILES",
      is_near || sweeps ? std::clamp<int64_t>(kCachedBytes / panel_bytes, 1, ceil_div(matmul.columns(), columns)) : 1);
  return kernel.finish(layout, std::move(staging.launches()));
}

Launches emit_dots(const Matmul& matmul) {
  const int lanes = matmul.device.simd_lanes(), width = dots_width(matmul);
  const int rows = even_piece(matmul.rows(), 4);
  const int columns = even_piece(matmul.columns(), rows == 1 ? 8 : 3);
  const int64_t wanted_steps = std::max(products_in_turn(matmul) / (2 * rows * columns * width), 1);
  const int steps = static_cast<int>(std::bit_floor<uint64_t>(std::min(wanted_steps, matmul.depth / (lanes * width))));

  MatmulKernel kernel(matmul);
  KernelBuilder& builder = kernel.builder();
  builder.use_simd(true);
  for (const auto& [name, operand] : {std::pair("lhs_load", &matmul.lhs), std::pair("rhs_load", &matmul.rhs)}) {
    builder.load_hook(name, kernel.element(), {operand->value},
                      {.axes = operand->axes, .vector_axis = 2, .width = width, .lanes = lanes, .steps = steps});
  }
  builder.shuffle_hook("shuffle_xor", kernel.element(), "subgroup_shuffle_xor");
  builder.define("TILE_ROWS", rows);
  builder.define("TILE_COLUMNS", columns);
  builder.define("WIDTH", width);

  MatmulLayout layout = simd_layout(matmul, rows, columns, steps * lanes * width);
  layout.templates = {"matmul_result", "matmul_dots"};
  layout.sums = rows * columns;
  return kernel.finish(layout);
}

}  // namespace

std::optional<Launches> emit_simd_matmul(const Matmul& matmul) {
  const DeviceInfo& device = matmul.device;
  if (device.simd_lanes() == 0 || device.quirks.max_loop_steps > 0 || needs_wide_offsets(matmul.fusion, device))
    return std::nullopt;
  Matmul swapped = matmul;
  swapped.swap_operands();
  const LanePlan as_given = plan_lanes(matmul), other_way = plan_lanes(swapped);
  const LanePlan& best = other_way.cost < as_given.cost ? other_way : as_given;
  if (cost_of_dots(matmul) < best.cost) return emit_dots(matmul);
  if (best.cost == kImpossible) return std::nullopt;
  return emit_lanes(best);
}

}  // namespace pumice
