// Sizes for matmul_group.kernel.
#include <algorithm>

#include "compiler/codegen/matmul_kernels.h"
#include "compiler/plain_matmul.h"

namespace pumice {

std::optional<Launches> emit_group_matmul(const Matmul& matmul) {
  constexpr MatrixShape kShape = kGroupMatrixShape;
  constexpr int kQuadElements = 8;
  const DeviceInfo& device = matmul.device;
  const int64_t tiles = matmul.batches * ceil_div(matmul.rows(), kShape.m) * ceil_div(matmul.columns(), 2 * kShape.n);
  if (device.group_matrix_threads == 0 || 2 * tiles < device.compute_units || matmul.depth < 4 * kShape.k ||
      matmul.accumulator != kShape.accumulator || needs_wide_offsets(matmul.fusion, device)) {
    return std::nullopt;
  }
  const std::optional<PlainMatmul> plain = strided_product(matmul.dot);
  const auto is_in_memory = [](Value operand) {
    return operand.dtype() == DType::kF16 && library_source(operand).op() == Op::kParameter;
  };
  if (!plain || !std::ranges::all_of(matmul.dot.operands, is_in_memory) ||
      (plain->lhs.batch_stride | plain->rhs.batch_stride) % kQuadElements != 0) {
    return std::nullopt;
  }

  MatmulKernel kernel(matmul);
  KernelBuilder& builder = kernel.builder();
  for (int side = 0; side < 2; ++side) {
    const PlainMatmul::Operand& operand = side == 0 ? plain->lhs : plain->rhs;
    const auto named = [&](std::string_view name) { return fmt::format("{}_{}", side == 0 ? "lhs" : "rhs", name); };
    builder.define(named("ADDRESS"),
                   builder.address(builder.source(library_source(matmul.dot.operands[side])), Access::kRead));
    builder.define(named("ALONG_K"), operand.along_k);
    builder.define(named("PITCH"), operand.pitch);
    builder.define(named("BATCH_QUADS"), operand.batch_stride / kQuadElements);
  }
  builder.define("MATRIX_M", kShape.m);
  builder.define("MATRIX_N", kShape.n);
  builder.define("MATRIX_K", kShape.k);
  return kernel.finish({.templates = {"matmul_result", "matmul_group"},
                        .group_size = device.group_matrix_threads,
                        .groups = tiles,
                        .step_depth = kShape.k,
                        .turn_depth = kShape.k,
                        .store_run = 4});
}

}  // namespace pumice
