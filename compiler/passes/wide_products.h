// Finds arrays, such as attention's scores, that a product makes from far smaller ones and that only shrink again.
#pragma once

#include <optional>
#include <unordered_map>

#include "graph/graph.h"

namespace pumice {

constexpr int64_t kNoAxis = -1;

// Wide products and the light operations on them, which can all be computed one block of rows at a time.
struct WideArrays {
  // A reduction or product that takes a wide array and gives a small one.
  struct Exit {
    const Instruction* instruction;
    int64_t axis;  // kNoAxis where it sums over the rows.
    Dims operand_axes;
  };

  std::unordered_map<const Instruction*, int64_t> axes;  // Along which each array's rows are counted.
  std::vector<Exit> exits;                               // In the computation's order.
  int64_t rows = 0, block_rows = 0;
  int64_t elements = 0;  // Of the first product.
};

std::vector<WideArrays> find_wide_arrays(const Computation& computation);

// Elementwise, or a mover that block_axes() knows.
bool is_light(const Instruction& instruction);

// For a block along `axis` of the result: along which axis each operand is cut, or kNoAxis where it is needed whole.
std::optional<Dims> block_axes(const Instruction& instruction, int64_t axis);

}  // namespace pumice
