// Which kernels a CPU driver with SIMD registers gets. tests/python/test_lanes.py checks their results.
#include <gmock/gmock.h>

#include "compiler/compile.h"
#include "graph/read.h"

namespace pumice {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::Field;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;
using testing::Not;
using testing::ResultOf;
using testing::StartsWith;

std::vector<Kernel> simd_kernels_of(const std::string& function) {
  Module module = read_module("func.func @main" + function);
  const DeviceInfo device{.family = KernelFamily::kCpu, .subgroup_size = 8, .merges_uniform_loads = true};
  return compile(module, device, {.verify_passes = true}).kernels;
}

TEST(Simd, GathersNoBroadcastAlongRowsOfAnyLength) {
  for (int length : {3, 5, 20, 64, 101, 1001}) {
    const std::vector<Kernel> kernels = simd_kernels_of(fmt::format(
        R"((%x: tensor<512x{0}xf32>, %b: tensor<{0}xf32>) -> tensor<512x{0}xf32> {{
          %0 = stablehlo.broadcast_in_dim %b, dims = [1] : (tensor<{0}xf32>) -> tensor<512x{0}xf32>
          %1 = stablehlo.add %x, %0 : tensor<512x{0}xf32>
          return %1 : tensor<512x{0}xf32> }})",
        length));
    ASSERT_EQ(kernels.size(), 1);
    EXPECT_THAT(kernels[0].text, Not(HasSubstr("load32("))) << length;
  }
}

std::vector<Kernel> scatter_kernels(int length, std::string_view combiner) {
  return simd_kernels_of(fmt::format(
      R"((%x: {0}, %i: tensor<900x1xi32>, %u: {1}) -> {0} {{
        %0 = "stablehlo.scatter"(%x, %i, %u) <{{scatter_dimension_numbers = #stablehlo.scatter<
            update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
            index_vector_dim = 1>}}> ({{
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = stablehlo.{2} %a, %b : tensor<f32>
            stablehlo.return %c : tensor<f32>
        }}) : ({0}, tensor<900x1xi32>, {1}) -> {0}
        return %0 : {0} }})",
      fmt::format("tensor<70x{}xf32>", length), fmt::format("tensor<900x{}xf32>", length), combiner));
}

TEST(Simd, ScattersWindowsOfAnyLength) {
  for (const auto& [length, name] : {std::pair{1, "scatter_narrow"}, {3, "scatter_narrow"}, {50, "scatter_simd"}})
    EXPECT_THAT(scatter_kernels(length, "add"), Contains(Field(&Kernel::name, name))) << length;
}

TEST(Simd, RepeatsNoDearCombinerForEachElementOfAWindow) {
  EXPECT_THAT(scatter_kernels(1, "atan2"), Contains(Field(&Kernel::name, "scatter_narrow")));
  EXPECT_THAT(scatter_kernels(7, "atan2"), Contains(Field(&Kernel::name, "scatter")));
}

// A driver takes seconds over a hundred.
constexpr int kMostLoadsByLane = 100;

int loads_by_lane(const Kernel& kernel) {
  int count = 0;
  for (size_t at = 0; (at = kernel.text.find("= load32_by_lane(", at + 1)) != std::string::npos;) ++count;
  return count;
}

TEST(Simd, CutsALongSumOfSlices) {
  std::string body = "%s0 = stablehlo.slice %x [0:8000] : (tensor<9000xf32>) -> tensor<8000xf32>\n";
  for (int k = 1; k <= 300; ++k) {
    body += fmt::format(
        "%p{0} = stablehlo.slice %x [{0}:{1}] : (tensor<9000xf32>) -> tensor<8000xf32>\n"
        "%s{0} = stablehlo.add %s{2}, %p{0} : tensor<8000xf32>\n",
        k, k + 8000, k - 1);
  }
  EXPECT_THAT(
      simd_kernels_of("(%x: tensor<9000xf32>) -> tensor<8000xf32> {" + body + "return %s300 : tensor<8000xf32> }"),
      Each(ResultOf(loads_by_lane, AllOf(Gt(0), Le(kMostLoadsByLane)))));
}

std::vector<Kernel> recurrence_kernels(int batch, int size, int contracted) {
  return simd_kernels_of(fmt::format(
      R"((%x: {0}, %w: {1}, %n: tensor<i32>) -> {0} {{
        %one = stablehlo.constant dense<1> : tensor<i32>
        %0:2 = stablehlo.while(%i = %one, %h = %x) : tensor<i32>, {0}
        cond {{
          %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %j = stablehlo.add %i, %one : tensor<i32>
          %y = stablehlo.dot_general %h, %w, contracting_dims = [1] x [{2}] : ({0}, {1}) -> {0}
          stablehlo.return %j, %y : tensor<i32>, {0}
        }}
        return %0#1 : {0} }})",
      fmt::format("tensor<{}x{}xf32>", batch, size), fmt::format("tensor<{0}x{0}xf32>", size), contracted));
}

TEST(Simd, RunsARecurrentLayerInOneKernelWhicheverWayItsWeightsLie) {
  const auto has_product_apart = Contains(Field(&Kernel::name, StartsWith("matmul")));
  EXPECT_THAT(recurrence_kernels(32, 128, 0), Not(has_product_apart));
  EXPECT_THAT(recurrence_kernels(32, 128, 1), Not(has_product_apart));
  EXPECT_THAT(recurrence_kernels(64, 128, 0), has_product_apart);
}

TEST(Simd, WritesARecurrentLayerOfAnySizeWithFewLoadsAndNoGather) {
  for (const auto& [batch, size] : {std::pair{1, 128}, {8, 136}, {5, 77}, {1, 100}, {3, 50}}) {
    const std::vector<Kernel> kernels = recurrence_kernels(batch, size, 0);
    const auto loop = std::ranges::find(kernels, "while", &Kernel::name);
    ASSERT_NE(loop, kernels.end()) << size;
    EXPECT_LE(loads_by_lane(*loop), kMostLoadsByLane) << size;
    EXPECT_THAT(loop->text, Not(ContainsRegex(R"(= load32\(b[0-9]+, [^0-9])"))) << size;
  }
}

}  // namespace
}  // namespace pumice
