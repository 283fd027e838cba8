// The kernels among which emit_matmul chooses. Each takes a product of some depth.
#pragma once

#include "compiler/codegen/matmul_problem.h"

namespace pumice {

// Makes the choice.
Launches emit_product(Matmul matmul);

// Register tiles, for any product on any device.
Launches emit_direct_matmul(const Matmul& matmul);

// Register tiles with vector loads. Nothing where the device has no SIMD lanes or ends long loops, or where the product
// would not fill the lanes or needs wide offsets.
std::optional<Launches> emit_simd_matmul(const Matmul& matmul);

// Nothing where the device has no matrices of a whole group, or the operands are not f16 arrays in memory.
std::optional<Launches> emit_group_matmul(const Matmul& matmul);

// Tiles in shared memory, for 32-bit sums: on the device's matrix units where it has some for the operands' type.
Launches emit_tiled_matmul(const Matmul& matmul);

}  // namespace pumice
