// Chooses the kernel for a dot_general.
#include <algorithm>

#include "compiler/codegen/matmul_kernels.h"
#include "compiler/codegen/templates.h"
#include "compiler/plain_matmul.h"

namespace pumice {
namespace {

// Up to this many rows, a product is bound by reading its right operand, and tiles in shared memory save nothing.
constexpr int64_t kFewRows = 8;

Launches emit_for_cpu(const Matmul& matmul) {
  std::optional<Launches> on_lanes = emit_simd_matmul(matmul);
  return on_lanes ? std::move(*on_lanes) : emit_direct_matmul(matmul);
}

Launches emit_for_gpu(const Matmul& matmul) {
  if (std::optional<Launches> by_groups = emit_group_matmul(matmul)) return std::move(*by_groups);
  const bool suits_tiles = matmul.rows() > kFewRows && matmul.depth >= 8 && byte_width(matmul.accumulator) == 4;
  return suits_tiles ? emit_tiled_matmul(matmul) : emit_direct_matmul(matmul);
}

// Marks a lone launch that does nothing but a plain product.
void offer_to_library(const Matmul& matmul, Launches& emitted) {
  constexpr int64_t kWorkspaceBytes = 32 << 20;
  const Computation& body = *matmul.fusion.regions[0];
  std::optional<PlainMatmul> plain = plain_matmul(matmul.dot, matmul.device);
  if (!plain || emitted.launches.size() != 1 || body.returned() != Values{matmul.dot.result()}) return;

  std::vector<BufferUse>& arguments = emitted.launches[0].arguments;
  const auto argument_of = [&](BufferRef::Kind kind, int64_t index) {
    const auto is_it = [&](const BufferUse& use) { return use.buffer.kind == kind && use.buffer.index == index; };
    return static_cast<int>(std::ranges::find_if(arguments, is_it) - arguments.begin());
  };
  const Values parameters = body.parameters();
  for (int side = 0; side < 2; ++side) {
    const auto source = std::ranges::find(parameters, library_source(matmul.dot.operands[side]));
    if (source == parameters.end()) return;
    (side == 0 ? plain->lhs : plain->rhs).argument =
        argument_of(BufferRef::Kind::kOperand, source - parameters.begin());
  }
  plain->result_argument = argument_of(BufferRef::Kind::kResult, 0);
  plain->workspace_argument = static_cast<int>(arguments.size());
  arguments.push_back({emitted.add_scratch(kWorkspaceBytes), Access::kWrite});
  emitted.launches[0].plain_matmul = plain;
  emitted.launches[0].variants.clear();
}

}  // namespace

Launches emit_product(Matmul matmul) {
  if (matmul.depth == 0) return emit_zero_matmul(matmul);
  // With a thin operand on the left, the kernels need a case for few rows only.
  if (matmul.columns() < matmul.rows() && matmul.columns() <= kFewRows) matmul.swap_operands();
  Launches emitted = matmul.device.family == KernelFamily::kCpu ? emit_for_cpu(matmul) : emit_for_gpu(matmul);
  offer_to_library(matmul, emitted);
  return emitted;
}

Launches emit_matmul(const Instruction& fusion, const DeviceInfo& device) {
  return emit_product(Matmul(fusion, device));
}

}  // namespace pumice
