#include "tests/passes/programs.h"

namespace pumice {
namespace {

using Keys = ScatterRowsAttrs::Keys;

struct Scatter {
  int rows = 1;
  int window_rows = 1;  // Of the 100 that the array has.
  std::string_view result = "%sum";
  std::string_view flag = "unique_indices = false";
  KernelFamily family = KernelFamily::kGpu;
};

struct Lowered {
  bool sorts, joins_chunks;
  Keys keys;
  int64_t rows;
  bool operator==(const Lowered&) const = default;
};

Lowered lowered(const Scatter& scatter) {
  Module module = optimized(fmt::format(R"(
    !array = tensor<100x4xf32>
    !indices = tensor<{0}xi32>
    !updates = tensor<{0}x{1}x4xf32>
    func.func @main(%x: !array, %i: !indices, %u: !updates) -> !array {{
      %0 = "stablehlo.scatter"(%x, %i, %u) ({{
      ^bb0(%old: tensor<f32>, %new: tensor<f32>):
        %sum = stablehlo.add %old, %new : tensor<f32>
        %difference = stablehlo.subtract %old, %new : tensor<f32>
        stablehlo.return {2} : tensor<f32>
      }}) {{{3}, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1, 2],
           scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}} : (!array, !indices, !updates) -> !array
      return %0 : !array
    }})",
                                        scatter.rows, scatter.window_rows, scatter.result, scatter.flag));
  lower(module, {.family = scatter.family});
  verify(module);
  const std::string ops = ops_of(*module.entry);
  const Instruction& rows = result_of(module);
  return {ops.find("sort") != std::string::npos, ops.find("reduce") != std::string::npos,
          rows.as<ScatterRowsAttrs>().keys, rows.operands[1].shape().elements()};
}

TEST(LowerScatter, NeedsNoSortWhereKeysAreUniqueOrFew) {
  EXPECT_EQ(lowered({.rows = 1, .window_rows = 3}), (Lowered{false, false, Keys::kUnique, 1}));
  EXPECT_EQ(lowered({.rows = 90, .flag = "unique_indices = true"}), (Lowered{false, false, Keys::kUnique, 90}));
  EXPECT_EQ(lowered({.rows = 9}), (Lowered{false, false, Keys::kAny, 9}));
}

TEST(LowerScatter, SortsManyRowsOnAGpuOnly) {
  EXPECT_EQ(lowered({.rows = 200}), (Lowered{true, false, Keys::kSorted, 200}));
  EXPECT_EQ(lowered({.rows = 200, .flag = "indices_are_sorted = true"}), (Lowered{false, false, Keys::kSorted, 200}));
  EXPECT_EQ(lowered({.rows = 200, .family = KernelFamily::kCpu}), (Lowered{false, false, Keys::kAny, 200}));
}

TEST(LowerScatter, WalksLongRunsOnlyWhereTheOrderMatters) {
  EXPECT_EQ(lowered({.rows = 9000}), (Lowered{true, true, Keys::kSorted, 141}));
  EXPECT_EQ(lowered({.rows = 9000, .result = "%new"}), (Lowered{true, false, Keys::kUnique, 9000}));
  EXPECT_EQ(lowered({.rows = 9000, .result = "%difference"}), (Lowered{true, false, Keys::kSorted, 9000}));
}

TEST(LowerScatter, SplitsWindowsThatCanOverlapInPart) {
  EXPECT_EQ(lowered({.rows = 5, .window_rows = 3}).rows, 15);
  EXPECT_EQ(lowered({.rows = 5, .window_rows = 100}).rows, 5);
}

TEST(LowerBitcast, LeavesOnlyBitcastsOfOneWidth) {
  Module module = optimized(R"(
    func.func @main(%x: tensor<3xf32>) -> tensor<3x2xf16> {
      %0 = stablehlo.bitcast_convert %x : (tensor<3xf32>) -> tensor<3x2xf16>
      return %0 : tensor<3x2xf16>
    })");
  lower(module, {});
  verify(module);
  EXPECT_EQ(ops_of(*module.entry),
            "bitcast_convert broadcast_in_dim iota multiply shift_right_logical convert bitcast_convert");
}

}  // namespace
}  // namespace pumice
