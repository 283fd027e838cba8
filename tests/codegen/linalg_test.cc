// Plans factorizations for other drivers than the tests'. tests/python/test_linalg_*.py check the kernels' results.
#include <gtest/gtest.h>

#include "compiler/compile.h"
#include "graph/read.h"

namespace pumice {
namespace {

void plan_lu(int64_t rows, int64_t columns, const DeviceInfo& device) {
  Module module =
      read_module(fmt::format(R"(
    func.func @main(%a: {0}) -> {0} {{
      %0:3 = stablehlo.custom_call @LuDecomposition(%a) : ({0}) -> ({0}, tensor<{1}xi32>, tensor<{2}xi32>)
      return %0#0 : {0}
    }})",
                              fmt::format("tensor<{}x{}xf32>", rows, columns), std::min(rows, columns), rows));
  compile(module, device, {.verify_passes = true});
}

TEST(Linalg, FitsTheStepsOfATallLuIntoTheLoopsThatADriverRuns) {
  DeviceInfo device{.family = KernelFamily::kCpu, .subgroup_size = 8, .quirks = {.max_loop_steps = 65535}};
  device.max_group_size = 1024;
  for (const int64_t rows : {1 << 17, (1 << 17) + 1, 1150000, 3000000})
    EXPECT_NO_THROW(plan_lu(rows, 9, device)) << rows;
  EXPECT_THROW(plan_lu(20000000, 9, device), Error);
}

}  // namespace
}  // namespace pumice
