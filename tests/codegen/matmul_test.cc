// Plans matmuls for devices that the tests cannot run on. tests/python/test_dot.py checks the kernels' results.
#include <gtest/gtest.h>

#include "compiler/codegen/templates.h"
#include "graph/builder.h"

namespace pumice {
namespace {

Launches plan_matmul(const DeviceInfo& device, DType dtype, int64_t rows, int64_t depth, int64_t columns,
                     Precision precision = Precision::kDefault) {
  const Shape result{dtype, {rows, columns}};
  Instruction fusion{Op::kFusion, {{}, {}}, {result}, FusionAttrs{}};
  Builder builder(fusion.add_region(std::make_unique<Computation>()));
  const Values operands{builder.parameter({dtype, {rows, depth}}), builder.parameter({dtype, {depth, columns}})};
  const DotAttrs attributes{.lhs_contracting = {1}, .rhs_contracting = {0}, .precision = precision};
  builder.finish({builder.add_value(Op::kDotGeneral, operands, result, attributes)});
  return emit_matmul(fusion, device);
}

int64_t defined(const Launches& plan, const std::string& name) {
  const std::string& text = plan.launches[0].kernel.text;
  const std::string definition = "#define " + name + " ";
  return std::stoll(text.substr(text.find(definition) + definition.size()));
}

DeviceInfo large_gpu() {
  DeviceInfo device = device_for_target("vulkan");
  device.compute_units = 132;
  device.matrix_shapes = {{16, 16, 16, DType::kF16, DType::kF16}, {16, 8, 16, DType::kF16, DType::kF32}};
  return device;
}

TEST(Matmul, KeepsToTheLeastLimitsOfVulkan) {
  const DeviceInfo device;
  const Launches tiled = plan_matmul(device, DType::kF32, 4096, 4096, 4096);
  EXPECT_LE(tiled.launches[0].kernel.group_size, device.max_group_size);
  EXPECT_LE(defined(tiled, "SHARED_QUADS") * 16, device.shared_bytes);

  const Launches teams = plan_matmul(device, DType::kF64, 8, 4096, 64);
  EXPECT_GT(defined(teams, "TEAM_SIZE"), 1);
  EXPECT_LE(defined(teams, "SUMS") * teams.launches[0].kernel.group_size * 8, device.shared_bytes);
}

TEST(Matmul, UsesMatrixUnitsForTheirOwnTypeAlone) {
  const Launches half = plan_matmul(large_gpu(), DType::kF16, 4096, 4096, 4096);
  EXPECT_EQ(half.launches[0].kernel.name, "matmul_cooperative");
  EXPECT_EQ(defined(half, "MATRIX_N"), 8);
  EXPECT_EQ(plan_matmul(large_gpu(), DType::kF32, 4096, 4096, 4096).launches[0].kernel.name, "matmul_tiled");
}

TEST(Matmul, UsesTf32OnlyWherePrecisionAllowsAndItPays) {
  const auto kernel = [](int architecture, int64_t side, Precision precision) {
    return plan_matmul(cuda_device(architecture), DType::kF32, side, side, side, precision).launches[0].kernel.name;
  };
  EXPECT_EQ(kernel(90, 512, Precision::kDefault), "matmul_cooperative");
  EXPECT_EQ(kernel(90, 512, Precision::kHigh), "matmul_cooperative");
  EXPECT_EQ(kernel(90, 512, Precision::kHighest), "matmul_tiled");
  EXPECT_EQ(kernel(90, 64, Precision::kDefault), "matmul_tiled");
  EXPECT_EQ(kernel(75, 512, Precision::kDefault), "matmul_tiled");
}

TEST(Matmul, OffersOnlyLargeAlignedProductsToALibrary) {
  const auto offer = [](const DeviceInfo& device, int64_t rows, int64_t depth, int64_t columns) {
    return plan_matmul(device, DType::kF32, rows, depth, columns, Precision::kHighest).launches[0].plain_matmul;
  };
  const std::optional<PlainMatmul> plain = offer(cuda_device(90), 4096, 1024, 2048);
  ASSERT_TRUE(plain);
  EXPECT_FALSE(plain->allows_tf32);
  EXPECT_TRUE(plain->lhs.along_k);
  EXPECT_FALSE(plain->rhs.along_k);
  EXPECT_EQ(plain->lhs.pitch, 1024);
  EXPECT_EQ(plain->rhs.pitch, 2048);
  EXPECT_FALSE(offer(cuda_device(90), 512, 512, 512));
  EXPECT_FALSE(offer(cuda_device(90), 4096, 1025, 2048));
  EXPECT_FALSE(offer(large_gpu(), 4096, 1024, 2048));
}

TEST(Matmul, GivesEveryUnitOfALargeDeviceWork) {
  const DeviceInfo device = large_gpu();
  for (const auto& [rows, depth, columns] :
       {std::array{2048, 2048, 2048}, {512, 512, 512}, {64, 65536, 64}, {1, 4096, 1024}, {1, 1 << 24, 1}}) {
    const Launches plan = plan_matmul(device, DType::kF32, rows, depth, columns);
    EXPECT_GE(plan.launches[0].groups, device.compute_units * 9 / 10) << rows << "x" << depth << "x" << columns;
  }
}

TEST(Matmul, CountsTheTilesOfATallProductIn32Bits) {
  for (int lanes : {4, 8, 16}) {
    const DeviceInfo device{.family = KernelFamily::kCpu, .subgroup_size = lanes, .merges_uniform_loads = true};
    const Launches plan = plan_matmul(device, DType::kF32, 1 << 23, 2, 16);
    ASSERT_EQ(plan.launches.size(), 1);
    ASSERT_EQ(plan.launches[0].kernel.name, "matmul_simd");
    EXPECT_LE(defined(plan, "ROWS") / defined(plan, "TILE_ROWS") * defined(plan, "BLOCK_TILES"),
              plan.launches[0].groups);
  }
}

TEST(Matmul, SplitsASumThatTheDriverWouldCutShort) {
  DeviceInfo device{.family = KernelFamily::kCpu, .quirks = {.max_loop_steps = 1000}};
  const Launches plan = plan_matmul(device, DType::kF32, 512, 5001, 512);
  EXPECT_LT(defined(plan, "SPLIT_DEPTH") / defined(plan, "STEP_DEPTH"), 1000);
  EXPECT_THROW(plan_matmul(device, DType::kF32, 1, 1000001, 1), Error);
}

}  // namespace
}  // namespace pumice
