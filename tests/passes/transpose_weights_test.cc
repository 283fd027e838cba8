#include <gmock/gmock.h>

#include "tests/passes/programs.h"

namespace pumice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// For each transposed copy, the loops around the place where it is made.
void append_copy_depths(const Computation& computation, int depth, std::vector<int>& depths) {
  for (const auto& instruction : computation.instructions) {
    if (instruction->op != Op::kWhile) continue;
    for (const Value operand : instruction->operands) {
      if (operand.op() == Op::kTranspose) depths.push_back(depth);
    }
    append_copy_depths(*instruction->regions[1], depth + 1, depths);
  }
}

// Two nested loops around `w @ h`. Their rounds are %few, %many or %unknown, and the weights %fixed or %changing.
std::vector<int> copy_depths(std::string_view outer_rounds, std::string_view inner_rounds, std::string_view weights) {
  Module module = optimized(fmt::format(R"(
    !count = tensor<i32>
    !row = tensor<64xf32>
    !matrix = tensor<64x64xf32>
    func.func @main(%x: !row, %fixed: !matrix, %unknown: !count) -> !row {{
      %zero = stablehlo.constant dense<0> : !count
      %one = stablehlo.constant dense<1> : !count
      %few = stablehlo.constant dense<3> : !count
      %many = stablehlo.constant dense<40> : !count
      %outer:3 = stablehlo.while(%i = %zero, %y = %x, %changing = %fixed) : !count, !row, !matrix
      cond {{
        %more = stablehlo.compare LT, %i, {} : (!count, !count) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        %inner:2 = stablehlo.while(%j = %zero, %h = %y) : !count, !row
        cond {{
          %more = stablehlo.compare LT, %j, {} : (!count, !count) -> tensor<i1>
          stablehlo.return %more : tensor<i1>
        }} do {{
          %next_j = stablehlo.add %j, %one : !count
          %next_h = stablehlo.dot_general {}, %h, contracting_dims = [1] x [0] : (!matrix, !row) -> !row
          stablehlo.return %next_j, %next_h : !count, !row
        }}
        %next_i = stablehlo.add %i, %one : !count
        %changed = stablehlo.sine %changing : !matrix
        stablehlo.return %next_i, %inner#1, %changed : !count, !row, !matrix
      }}
      return %outer#1 : !row
    }})",
                                        outer_rounds, inner_rounds, weights));
  lower(module, {.family = KernelFamily::kCpu, .subgroup_size = 8, .merges_uniform_loads = true});
  verify(module);
  std::vector<int> depths;
  append_copy_depths(*module.entry, 0, depths);
  return depths;
}

TEST(TransposeWeights, CopiesBeforeTheOutermostLoopThatLeavesThemAlone) {
  EXPECT_THAT(copy_depths("%many", "%few", "%fixed"), ElementsAre(0));
  EXPECT_THAT(copy_depths("%few", "%unknown", "%fixed"), ElementsAre(0));
  EXPECT_THAT(copy_depths("%unknown", "%many", "%changing"), ElementsAre(1));
}

TEST(TransposeWeights, MakesNoCopyThatFewProductsMightUse) {
  EXPECT_THAT(copy_depths("%few", "%few", "%fixed"), IsEmpty());
  EXPECT_THAT(copy_depths("%many", "%few", "%changing"), IsEmpty());
  EXPECT_THAT(copy_depths("%many", "%unknown", "%changing"), IsEmpty());
}

}  // namespace
}  // namespace pumice
