#include "compiler/plain_matmul.h"

#include <algorithm>

namespace pumice {
namespace {

// A smaller product takes about as long as its launch.
constexpr int64_t kLeastTf32Products = int64_t{1} << 24;

// A library call ends a recording, which costs microseconds, and its epilogue is one more pass over the result.
constexpr int64_t kLeastLibraryProducts = int64_t{1} << 32;
constexpr int64_t kLeastLibraryDepth = 512;
constexpr int64_t kLeastLibraryLines = 128;

int64_t depth_of(const Instruction& dot) {
  return product(pick(dot.operands[0].dims(), dot.as<DotAttrs>().lhs_contracting));
}

// The one stride with which `axis` walks its dimensions, if there is one.
std::optional<int64_t> stride_of(const Dims& axis, const Dims& sizes, const Dims& strides) {
  int64_t stride = 0, covered = 1;
  for (auto d = axis.rbegin(); d != axis.rend(); ++d) {
    if (sizes[*d] == 1) continue;
    if (stride == 0) stride = strides[*d];
    if (strides[*d] != stride * covered) return std::nullopt;
    covered *= sizes[*d];
  }
  return stride;
}

std::optional<PlainMatmul::Operand> operand_of(Value value, const Dims& batch, const Dims& contracting) {
  const Dims strides = value.op() == Op::kTranspose
                           ? pick(row_major_strides(value.def->operands[0].dims()), value.def->dims_attr())
                           : row_major_strides(value.dims());
  const Dims free = other_dims(value.shape().rank(), concat(batch, contracting));
  const auto batch_stride = stride_of(batch, value.dims(), strides);
  const auto line_stride = stride_of(free, value.dims(), strides);
  const auto k_stride = stride_of(contracting, value.dims(), strides);
  if (!batch_stride || !line_stride || !k_stride || (*line_stride != 1 && *k_stride != 1)) return std::nullopt;
  return PlainMatmul::Operand{.lines = product(pick(value.dims(), free)),
                              .along_k = *k_stride == 1,
                              .pitch = std::max(*line_stride, *k_stride),
                              .batch_stride = *batch_stride};
}

bool has_library_types(const Instruction& dot) {
  const DType input = dot.operands[0].dtype(), result = dot.shape().dtype;
  const bool is_half = input == DType::kF16 || input == DType::kBF16;
  if (dot.operands[1].dtype() != input) return false;
  return is_half ? result == input || result == DType::kF32
                 : result == input && (input == DType::kF32 || input == DType::kF64);
}

}  // namespace

bool may_use_tf32(const Instruction& dot) {
  return dot.as<DotAttrs>().precision != Precision::kHighest &&
         static_cast<double>(dot.shape().elements()) * static_cast<double>(depth_of(dot)) >= kLeastTf32Products;
}

Value library_source(Value operand) {
  if (operand.op() == Op::kTranspose) operand = operand.def->operands[0];
  while (operand.op() == Op::kReshape) operand = operand.def->operands[0];
  return operand;
}

std::optional<PlainMatmul> plain_matmul(const Instruction& dot, const DeviceInfo& device) {
  if (!device.has_matmul_library || dot.op != Op::kDotGeneral || !has_library_types(dot)) return std::nullopt;
  const int64_t depth = depth_of(dot);
  if (depth < kLeastLibraryDepth || dot.shape().elements() < kLeastLibraryProducts / depth) return std::nullopt;
  return strided_product(dot);
}

std::optional<PlainMatmul> strided_product(const Instruction& dot) {
  const auto& attrs = dot.as<DotAttrs>();
  const auto lhs = operand_of(dot.operands[0], attrs.lhs_batch, attrs.lhs_contracting);
  const auto rhs = operand_of(dot.operands[1], attrs.rhs_batch, attrs.rhs_contracting);
  if (!lhs || !rhs || std::min(lhs->lines, rhs->lines) < kLeastLibraryLines) return std::nullopt;
  // Rows that are not 16 bytes apart get the library's slowest kernels.
  const DType input = dot.operands[0].dtype();
  if ((lhs->pitch | rhs->pitch | rhs->lines) * byte_width(input) % 16 != 0) return std::nullopt;
  return PlainMatmul{.input = input,
                     .result = dot.shape().dtype,
                     .allows_tf32 = may_use_tf32(dot),
                     .batches = product(pick(dot.operands[0].dims(), attrs.lhs_batch)),
                     .depth = depth_of(dot),
                     .lhs = *lhs,
                     .rhs = *rhs};
}

}  // namespace pumice
