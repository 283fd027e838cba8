// The search among a launch's variants, and the variants that the compiler makes of a matmul.
#include <random>

#include "compiler/compile.h"
#include "graph/read.h"
#include "tests/runtime/executor_fixture.h"

namespace pumice {
namespace {

// Real variants give equal results. These tell which has run: the plan's own is slow and adds 1, the other adds 2.
std::shared_ptr<Plan> slow_or_fast(const std::string& fast_statement, bool only_if_odd = false) {
  constexpr int64_t kWords = 1 << 14;
  PlanBuilder builder;
  const Slice in = builder.parameter(kWords), out = builder.result(kWords);
  const Slice is_odd = builder.arena(1);
  PlanBuilder other;
  const Kernel fast = other.build({other.map(fast_statement, in, out, kWords)})->kernels[0];
  Thunk slow = builder.map(
      "uint x = load32(ARGUMENT(0), i); for (uint k = 0u; k < 2000u; ++k) x = x * x + k; "
      "store32(ARGUMENT(1), i, load32(ARGUMENT(0), i) + (x == 0x12345677u ? 7u : 1u));",
      in, out, kWords);
  auto& launch = std::get<LaunchThunk>(slow.step);
  launch.variants = 0;
  const std::shared_ptr<Plan> plan =
      builder.build(only_if_odd ? std::vector{builder.add(in, out, 5), builder.is_odd(in, is_odd),
                                              choose(is_odd, {sequence({slow}), sequence({})})}
                                : std::vector{slow});
  plan->variants = {{{plan->kernels[launch.kernel], launch.groups}, {fast, launch.groups}}};
  return plan;
}

constexpr const char* kAddTwo = "store32(ARGUMENT(1), i, load32(ARGUMENT(0), i) + 2u);";

class TileSearchTest : public DeviceFixture {
 protected:
  void SetUp() override {
    open(find_validated_vulkan(false));
    options.cache_directory =
        std::filesystem::path(testing::TempDir()) / fmt::format("tiles-{}", std::random_device()());
  }
  void TearDown() override { std::filesystem::remove_all(options.cache_directory); }

  uint32_t added_by(const Executable& executable) {
    return download(*call(executable, {upload(Words(1 << 14)).get()}).results[0]).back();
  }
};

TEST_F(TileSearchTest, TheFirstCallsWaitForNothingAndTheWinnerIsRemembered) {
  const Executable executable(device(), slow_or_fast(kAddTwo));
  for (int calls = 0; calls < 2; ++calls) EXPECT_EQ(added_by(executable), 1);
  EXPECT_EQ(spy->compiles, 1);
  EXPECT_EQ(spy->compiler_starts, 1);
  EXPECT_EQ(spy->timed_commands, 0);

  for (int calls = 0; calls < 2000 && spy->duration_reads < 8; ++calls) added_by(executable);
  for (int calls = 0; calls < 3; ++calls) EXPECT_EQ(added_by(executable), 2);
  EXPECT_EQ(spy->duration_reads, 8);

  const Executable later(device(), slow_or_fast(kAddTwo));
  for (int calls = 0; calls < 10; ++calls) EXPECT_EQ(added_by(later), 2);
  EXPECT_EQ(spy->compiler_starts, 1);
  EXPECT_EQ(spy->duration_reads, 8);
}

TEST_F(TileSearchTest, AVariantThatDoesNotCompileIsLeftOut) {
  const Executable executable(device(), slow_or_fast("no such thing"));
  for (int calls = 0; calls < 2000 && spy->compiles < 2; ++calls) EXPECT_EQ(added_by(executable), 1);
  for (int calls = 0; calls < 5; ++calls) EXPECT_EQ(added_by(executable), 1);
  EXPECT_EQ(spy->compiles, 2);
  EXPECT_EQ(spy->timed_commands, 0);
}

TEST_F(TileSearchTest, ALaunchThatNeverRunsIsGivenUp) {
  const Executable executable(device(), slow_or_fast(kAddTwo, true));
  const auto asks_the_host = [&] {
    const int before = spy->device_thread_waits;
    EXPECT_EQ(added_by(executable), 5);
    return spy->device_thread_waits > before;
  };
  int calls = 0;
  while (calls < 2000 && !asks_the_host()) ++calls;
  ASSERT_LT(calls, 2000);
  for (calls = 0; calls < 4; ++calls) asks_the_host();
  EXPECT_FALSE(asks_the_host());
}

struct Product {
  int rows, depth, columns;
  std::string_view type;
};

TEST_F(TileSearchTest, TheVariantsOfAMatmulGiveTheSameBits) {
  DeviceInfo gpu = device().info();
  if (gpu.quirks.max_loop_steps > 0) GTEST_SKIP() << "a driver that ends long loops gets no variants";
  gpu.family = KernelFamily::kGpu;
  gpu.compute_units = 8;
  for (const Product& product : {Product{520, 256, 508, "f32"}, {128, 8192, 64, "f32"}, {400, 421, 400, "f16"}}) {
    Module module = read_module(fmt::format(R"(
      func.func @main(%bits: tensor<{4}xui32>) -> tensor<{0}x{2}xf32> {{
        %wide = stablehlo.convert %bits : (tensor<{4}xui32>) -> tensor<{4}xf32>
        %sines = stablehlo.sine %wide : tensor<{4}xf32>
        %all = stablehlo.convert %sines : (tensor<{4}xf32>) -> tensor<{4}x{3}>
        %kept = stablehlo.optimization_barrier %all : tensor<{4}x{3}>
        %grid = stablehlo.reshape %kept : (tensor<{4}x{3}>) -> tensor<{0}x{1}x{3}>
        %part = stablehlo.slice %grid [0:{2}, 0:{1}] : (tensor<{0}x{1}x{3}>) -> tensor<{2}x{1}x{3}>
        %y = stablehlo.dot_general %grid, %part, contracting_dims = [1] x [1], precision = [HIGHEST, HIGHEST]
            : (tensor<{0}x{1}x{3}>, tensor<{2}x{1}x{3}>) -> tensor<{0}x{2}xf32>
        return %y : tensor<{0}x{2}xf32>
      }})",
                                            product.rows, product.depth, product.columns, product.type,
                                            product.rows * product.depth));
    const auto plan = std::make_shared<Plan>(compile(module, gpu, {}));
    ASSERT_EQ(plan->variants.size(), 1) << product.depth;
    const std::vector<Variant> variants = plan->variants[0];
    std::optional<Words> first;
    for (const Variant& variant : variants) {
      plan->variants[0] = {variant};
      const Words result = run(std::make_shared<Plan>(*plan), counting(int64_t{product.rows} * product.depth));
      if (!first) first = result;
      EXPECT_TRUE(result == *first) << product.depth;
    }
  }
}

}  // namespace
}  // namespace pumice
