// Sizes for the matmuls on tiles in shared memory: matmul_tiled.kernel and matmul_cooperative.kernel.
#include <algorithm>
#include <optional>

#include "compiler/codegen/matmul_kernels.h"
#include "compiler/codegen/scalar.h"
#include "compiler/plain_matmul.h"

namespace pumice {
namespace {

constexpr int kQuadBytes = 16;
// A smaller product takes little longer than its launch, whatever its tiles.
constexpr int64_t kLeastSearchedProducts = 1 << 26;

struct Tiling {
  int side = 0;   // Of a group's square of the result.
  int depth = 0;  // Of a stage.
  int group_size = 0;
  std::optional<MatrixShape> matrix;

  int quad_elements() const { return matrix ? kQuadBytes / byte_width(matrix->input) : 4; }
  bool is_tf32() const { return matrix && matrix->input == DType::kF32; }
  int sums() const { return side * side / group_size; }
  int sums_pitch() const { return side / 4 + 1; }
  int sums_quads() const { return matrix ? 2 * matrix->m * sums_pitch() : 0; }
};

// An operand's tile in shared memory, as matmul_fetch.kernel describes it.
struct Strips {
  Strips(const MatmulOperand& operand, const Tiling& tiling)
      : count(operand.along_k ? tiling.side : tiling.depth),
        quads((operand.along_k ? tiling.depth : tiling.side) / tiling.quad_elements()),
        // Where tf32 is gathered by the word, a warp reads two quads from each of four strips.
        pitch(tiling.is_tf32() && !operand.along_k ? quads + 2 : quads | 1) {}
  int size() const { return count * pitch; }

  int count, quads, pitch;
};

int stage_quads(const Matmul& matmul, const Tiling& tiling) {
  return Strips(matmul.lhs, tiling).size() + Strips(matmul.rhs, tiling).size();
}

int64_t tile_count(const Matmul& matmul, const Tiling& tiling) {
  return matmul.batches * ceil_div(matmul.rows(), tiling.side) * ceil_div(matmul.columns(), tiling.side);
}

bool fits(const Matmul& matmul, const Tiling& tiling) {
  if (const auto& matrix = tiling.matrix) {
    if (tiling.side / 2 % matrix->m != 0 || tiling.side / 2 % matrix->n != 0) return false;
    if ((matrix->m | matrix->n | matrix->k) % tiling.quad_elements() != 0) return false;
  }
  return tiling.group_size <= matmul.device.max_group_size &&
         tiling.side * tiling.depth % (tiling.group_size * tiling.quad_elements()) == 0 &&
         std::max(stage_quads(matmul, tiling), tiling.sums_quads()) * kQuadBytes <= matmul.device.shared_bytes;
}

bool suits(const Matmul& matmul, const MatrixShape& shape) {
  return matmul.lhs.value.dtype() == shape.input && matmul.rhs.value.dtype() == shape.input &&
         matmul.accumulator == shape.accumulator && (shape.input != DType::kF32 || may_use_tf32(matmul.dot));
}

std::string_view matrix_input_name(DType input) {
  switch (input) {
    case DType::kF32: return "tf32";
    case DType::kBF16: return "bf16";
    case DType::kI8: return "s8";
    case DType::kU8: return "u8";
    default: return "f16";
  }
}

// Those that the device can run, largest first.
std::vector<Tiling> tilings_for(const Matmul& matmul) {
  const int lanes = matmul.device.subgroup_size;
  std::vector<Tiling> tilings;
  for (const MatrixShape& shape : matmul.device.matrix_shapes) {
    if (!suits(matmul, shape) || lanes == 1) continue;
    // The largest tile gives a lane at most 128 sums.
    for (int side = std::min(4 * lanes, 128); side >= 16; side /= 2)
      tilings.push_back({side, 2 * shape.k, 4 * lanes, shape});
    std::erase_if(tilings, [&](const Tiling& tiling) { return !fits(matmul, tiling); });
    if (!tilings.empty()) return tilings;
  }
  tilings = {{128, 8, 256}, {64, 16, 128}, {32, 16, 64}};
  std::erase_if(tilings, [&](const Tiling& tiling) { return !fits(matmul, tiling); });
  return tilings;
}

// A larger tile reads less for each product, if it neither hangs far over the edges nor leaves the device idle.
Tiling choose_tiling(const Matmul& matmul) {
  const std::vector<Tiling> tilings = tilings_for(matmul);
  const auto area = [&](const Tiling& tiling) { return tile_count(matmul, tiling) * tiling.side * tiling.side; };
  for (const Tiling& tiling : tilings) {
    const int64_t cheap_splits = std::max<int64_t>(matmul.depth / (8 * tiling.side), 1);
    const bool fills_device = tile_count(matmul, tiling) * cheap_splits >= matmul.device.compute_units;
    if (fills_device && 3 * area(tiling) <= 4 * area(tilings.back())) return tiling;
  }
  return tilings.back();
}

OperandBlock quad_block(const MatmulOperand& operand, const Tiling& tiling) {
  const int elements = tiling.quad_elements();
  return {operand.along_k ? 1 : elements, operand.along_k ? elements : 1, tiling.side};
}

void define_strips(KernelBuilder& builder, std::string_view side, const MatmulOperand& operand, const Tiling& tiling,
                   int start) {
  const Strips strips(operand, tiling);
  builder.define(fmt::format("{}_ALONG_K", side), operand.along_k);
  builder.define(fmt::format("{}_START", side), start);
  builder.define(fmt::format("{}_PITCH", side), strips.pitch);
  builder.define(fmt::format("{}_STRIP_QUADS", side), strips.quads);
  builder.define(fmt::format("{}_THREAD_QUADS", side), strips.count * strips.quads / tiling.group_size);
}

void define_stages(KernelBuilder& builder, const Matmul& matmul, const Tiling& tiling) {
  const int quads = stage_quads(matmul, tiling);
  const int stages = 2 * quads * kQuadBytes <= matmul.device.shared_bytes ? 2 : 1;
  builder.define("element_bits(element)", fmt::format("({})", to_bits(matmul.accumulator, "element")));
  builder.define("element_of_bits(bits)", fmt::format("({})", from_bits(matmul.accumulator, "bits")));
  builder.define("QUAD_ELEMENTS", tiling.quad_elements());
  builder.define(
      "staged_quad(q)",
      tiling.is_tf32() ? "uvec4(round_to_tf32(q.x), round_to_tf32(q.y), round_to_tf32(q.z), round_to_tf32(q.w))" : "q");
  builder.define("TILE_SIDE", tiling.side);
  builder.define("STAGES", stages);
  builder.define("STAGE_QUADS", quads);
  builder.define("SHARED_QUADS", std::max(stages * quads, tiling.sums_quads()));
  define_strips(builder, "lhs", matmul.lhs, tiling, 0);
  define_strips(builder, "rhs", matmul.rhs, tiling, Strips(matmul.lhs, tiling).size());
}

struct TiledLaunches {
  Launches emitted;
  int64_t split_depth;
};

// With no `split_depth`, the kernel chooses one.
TiledLaunches emit_tiling(const Matmul& matmul, const Tiling& tiling, int64_t split_depth = 0) {
  MatmulKernel kernel(matmul, tiling.matrix ? MatmulKernel::Operands::kPacked : MatmulKernel::Operands::kElements);
  kernel.load_blocks(quad_block(matmul.lhs, tiling), quad_block(matmul.rhs, tiling));
  KernelBuilder& builder = kernel.builder();
  define_stages(builder, matmul, tiling);
  if (tiling.matrix) {
    builder.define("MATRIX_INPUT", matrix_input_name(tiling.matrix->input));
    builder.define("MATRIX_M", tiling.matrix->m);
    builder.define("MATRIX_N", tiling.matrix->n);
    builder.define("MATRIX_K", tiling.matrix->k);
    builder.define("SUMS_PITCH", tiling.sums_pitch());
  } else {
    const int blocks = tiling.sums() / 16;
    builder.define("ROW_BLOCKS", std::min(blocks, 2));
    builder.define("COLUMN_BLOCKS", std::max(blocks / 2, 1));
  }
  constexpr int kThreadsPerUnit = 512;
  const MatmulLayout layout{
      .templates = {"matmul_operand", "matmul_fetch", "matmul_operand", "matmul_fetch", "matmul_result",
                    "matmul_stages", tiling.matrix ? "matmul_cooperative" : "matmul_tiled"},
      .group_size = tiling.group_size,
      .groups = tile_count(matmul, tiling),
      .wanted_groups =
          int64_t{matmul.device.compute_units} * kThreadsPerUnit / std::max(tiling.group_size, 2 * tiling.side),
      .step_depth = tiling.depth,
      .turn_depth = tiling.depth,
      .least_turns = (tiling.matrix ? 16 : 4) * tiling.side / tiling.depth,
      .loads_per_turn = 2 * tiling.side * tiling.depth / tiling.group_size,
      .sums = tiling.sums(),
      .store_run = 4,
      .split_depth = split_depth};
  const int64_t chosen_depth = kernel.split_depth(layout);
  return {kernel.finish(layout), chosen_depth};
}

// The neighbours of a tiling: the next sizes, and twice the depth.
std::vector<Tiling> rivals_of(const Matmul& matmul, const Tiling& chosen) {
  std::vector<Tiling> rivals = tilings_for(matmul);
  std::erase_if(rivals,
                [&](const Tiling& each) { return each.side != 2 * chosen.side && 2 * each.side != chosen.side; });
  Tiling deeper = chosen;
  deeper.depth *= 2;
  if (fits(matmul, deeper)) rivals.push_back(deeper);
  return rivals;
}

}  // namespace

// Every tiling takes the terms of a sum in order, so those with the same splits give the same bits.
Launches emit_tiled_matmul(const Matmul& matmul) {
  const Tiling chosen = choose_tiling(matmul);
  auto [emitted, split_depth] = emit_tiling(matmul, chosen);
  if (matmul.outputs() < kLeastSearchedProducts / matmul.depth || matmul.device.quirks.max_loop_steps > 0)
    return std::move(emitted);

  Launch& launch = emitted.launches[0];
  const auto padded = [&](const Tiling& tiling) { return round_up(matmul.depth, tiling.depth); };
  for (const Tiling& rival : rivals_of(matmul, chosen)) {
    const int64_t same_splits = split_depth >= matmul.depth ? padded(rival) : split_depth;
    // Adding the zeros of padding would change a -0.
    if (same_splits % rival.depth != 0 || (padded(rival) == matmul.depth) != (padded(chosen) == matmul.depth)) continue;
    Launch other = std::move(emit_tiling(matmul, rival, same_splits).emitted.launches[0]);
    if (other.arguments == launch.arguments) launch.variants.push_back({std::move(other.kernel), other.groups});
  }
  return std::move(emitted);
}

}  // namespace pumice
