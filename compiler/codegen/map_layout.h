// Which elements of an elementwise kernel share a SIMD register.
#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace pumice {

// Above this, arithmetic hides the cost of narrow loads, and copies of it only slow the driver's compiler.
constexpr int64_t kHighestVectorisedCost = 160;

// The arguments of KernelBuilder::map_hook.
struct MapLayout {
  View view;
  int64_t row_length = 0;
};

// As a rule, registers run through the whole array, and a lane fills a word of the narrowest result. But one that spans
// rows must gather what movers bring. So where it costs less, a register keeps to one row, or a lane takes a short row.
MapLayout simd_map_layout(const Instruction& fusion, int lanes, KernelBuilder& kernel);

}  // namespace pumice
