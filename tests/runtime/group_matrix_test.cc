// Runs matmul_group.kernel on a stand-in for VK_NV_cooperative_matrix2, since lavapipe has no matrices of a whole
// group. That checks the kernel's tiles, layouts and epilogue against the extension as it is specified, and no driver.
#include <fmt/format.h>

#include <bit>

#include "compiler/compile.h"
#include "graph/read.h"
#include "tests/runtime/executor_fixture.h"

namespace pumice {
namespace {

constexpr std::string_view kStandIn = R"(
struct Tensor { uvec2 sizes; uint pitch; uvec2 start; uvec2 span; };
struct Loaded { Address address; uint first_quad; Tensor tensor; bool is_transposed; };
#define SHARE (MATRIX_M * MATRIX_N / GROUP_SIZE)
struct StandInSums { float at[SHARE]; };
#define GroupLhs Loaded
#define GroupRhs Loaded
#define EMPTY_TENSOR Tensor(uvec2(0u), 0u, uvec2(0u), uvec2(0u))
#define TRANSPOSED true
#define quads_at(address) address
#define setTensorLayoutDimensionNV(t, outer, inner) Tensor(uvec2(outer, inner), inner, uvec2(0u), uvec2(outer, inner))
#define setTensorLayoutStrideNV(t, outer, inner) Tensor(t.sizes, outer, t.start, t.span)
#define sliceTensorLayoutNV(t, a, m, b, n) Tensor(t.sizes, t.pitch, t.start + uvec2(a, b), uvec2(m, n))
#define coopMatLoadTensorNV load_tensor
void load_tensor(out Loaded matrix, Address address, uint first, Tensor tensor, bool is_transposed) {
  matrix = Loaded(address, first, tensor, is_transposed);
}
void load_tensor(out Loaded matrix, Address address, uint first, Tensor tensor) {
  load_tensor(matrix, address, first, tensor, false);
}
float element_of(Loaded matrix, uint row, uint column, uint columns) {
  Tensor t = matrix.tensor;
  uint index = row * columns + column;
  uvec2 place = t.start + (matrix.is_transposed ? uvec2(index % t.span.x, index / t.span.x % t.span.y)
                                                : uvec2(index / t.span.y % t.span.x, index % t.span.y));
  uvec2 inside = min(place, t.sizes - 1u);
  float element = unpackHalf2x16(load16(matrix.address, matrix.first_quad * 8u + inside.x * t.pitch + inside.y)).x;
  return inside == place ? element : 0.0f;
}
StandInSums zero_sums() {
  StandInSums sums;
  for (uint i = 0u; i < SHARE; ++i) sums.at[i] = 0.0f;
  return sums;
}
#define ZERO_SUMS zero_sums()
#define coopMatMulAdd multiply_matrices
StandInSums multiply_matrices(Loaded lhs, Loaded rhs, StandInSums sums) {
  NO_UNROLL for (uint i = 0u; i < SHARE * MATRIX_K; ++i) {
    uint place = THREAD_INDEX * SHARE + i / MATRIX_K, k = i % MATRIX_K;
    sums.at[i / MATRIX_K] += element_of(lhs, place / MATRIX_N, k, MATRIX_K) * element_of(rhs, k, place % MATRIX_N, MATRIX_N);
  }
  return sums;
}
#define coopMatStore(sums, quads, start, pitch, order)                                                    \
  for (uint i = 0u; i < SHARE; ++i) {                                                                     \
    uint place = THREAD_INDEX * SHARE + i;                                                                \
    quads[start + place / MATRIX_N * pitch + place % MATRIX_N / 4u][i % 4u] = floatBitsToUint(sums.at[i]); \
  }
)";

constexpr int kBatches = 2, kRows = 136, kDepth = 136, kColumns = 200;

// Whole numbers from 0 to 7, as f16.
constexpr std::array<uint16_t, 8> kHalves = {0, 0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600, 0x4700};
int number_at(int batch, int line, int k, int seed) {
  return (batch * 3 + line * line * seed + k * 5 + line * k) % 11 % 8;
}

struct GroupOperand {
  GroupOperand(int lines, bool along_k, int seed)
      : shape{DType::kF16, along_k ? Dims{kBatches, lines, kDepth} : Dims{kBatches, kDepth, lines}},
        contracting(along_k ? 2 : 1) {
    for (int at = 0; at < shape.elements(); ++at) {
      const int inner = at % static_cast<int>(shape.dims[2]),
                outer = at / static_cast<int>(shape.dims[2]) % static_cast<int>(shape.dims[1]);
      halves.push_back(
          kHalves[number_at(at / (lines * kDepth), along_k ? outer : inner, along_k ? inner : outer, seed)]);
    }
  }
  std::string type() const { return fmt::format("tensor<{}xf16>", fmt::join(shape.dims, "x")); }

  Shape shape;
  int contracting;
  std::vector<uint16_t> halves;
};

class GroupMatrixTest : public DeviceFixture, public testing::WithParamInterface<std::pair<bool, bool>> {
 protected:
  void SetUp() override { open(find_validated_vulkan(false)); }
};

TEST_P(GroupMatrixTest, MultipliesRaggedBatches) {
  const GroupOperand lhs(kRows, GetParam().first, 1), rhs(kColumns, GetParam().second, 2);
  Module module = read_module(fmt::format(R"(
    func.func @main(%a: {0}, %b: {1}) -> {4} {{
      %product = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [{2}] x [{3}] : ({0}, {1}) -> {4}
      %negated = stablehlo.negate %product : {4}
      return %negated : {4}
    }})",
                                          lhs.type(), rhs.type(), lhs.contracting, rhs.contracting,
                                          fmt::format("tensor<{}x{}x{}xf32>", kBatches, kRows, kColumns)));
  DeviceInfo gpu = device().info();
  gpu.family = KernelFamily::kGpu;
  gpu.compute_units = 2;
  gpu.group_matrix_threads = 256;
  const auto plan = std::make_shared<Plan>(compile(module, gpu, {}));
  ASSERT_EQ(plan->kernels.size(), 1);
  ASSERT_EQ(plan->kernels[0].name, "matmul_group");
  std::string& text = plan->kernels[0].text;
  text.replace(text.find("GroupSums"), std::string_view("GroupSums").size(), "StandInSums");
  text.insert(text.find("struct Buffers"), kStandIn);

  const Upload a = device().upload({lhs.halves.data(), lhs.shape}), b = device().upload({rhs.halves.data(), rhs.shape});
  const Words got = download(*call(Executable(device(), plan), {a.buffer.get(), b.buffer.get()}).results[0]);
  for (int at = 0; at < got.size(); ++at) {
    const int batch = at / (kRows * kColumns);
    int sum = 0;
    for (int k = 0; k < kDepth; ++k)
      sum += number_at(batch, at / kColumns % kRows, k, 1) * number_at(batch, at % kColumns, k, 2);
    ASSERT_EQ(std::bit_cast<float>(got[at]), static_cast<float>(-sum)) << at;
  }
}

INSTANTIATE_TEST_SUITE_P(Layouts, GroupMatrixTest, testing::Values(std::pair(true, false), std::pair(false, true)));

}  // namespace
}  // namespace pumice
