// A fused dot_general as a batch of matrix products, and what all matmul kernels share.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/codegen/sizing.h"

namespace pumice {

// An operand as [batch, line, k]. Its lines are the result's rows for the left one, and its columns for the right.
struct MatmulOperand {
  Value value;
  std::vector<Dims> axes;
  int64_t lines = 0;
  bool along_k = false;  // Whether neighbours in k lie closer in memory than neighbouring lines.
};

struct Matmul {
  Matmul(const Instruction& fusion, const DeviceInfo& device);

  int64_t rows() const { return lhs.lines; }
  int64_t columns() const { return rhs.lines; }
  int64_t outputs() const { return batches * rows() * columns(); }

  void swap_operands();

  const Instruction& fusion;
  const DeviceInfo& device;
  const Instruction& dot;
  DType accumulator;
  MatmulOperand lhs, rhs;
  Value result;                   // The product, or a transpose of it that all its users read.
  std::vector<Dims> result_axes;  // Batch, row, column.
  int64_t batches = 0;
  int64_t depth = 0;
};

// The type in which a dot_general or a convolution sums.
DType accumulator_of(const Instruction& hero);

// Defines Element, add and multiply_add.
ElementType define_sums(KernelBuilder& builder, DType accumulator);

// What a thread takes from an operand with one call of matmul_operand.kernel.
struct OperandBlock {
  int lines = 1;
  int depth = 1;
  int tile_lines = 1;  // Lines are asked for up to the next multiple of this.
};

// How a template covers the product.
struct MatmulLayout {
  std::vector<std::string_view> templates;
  int group_size = 1;
  int64_t groups = 1;         // For the whole result, with k in one piece.
  int64_t wanted_groups = 1;  // That would fill the device.
  int step_depth = 1;         // Each load starts inside a step that starts below the depth.
  int turn_depth = 1;         // What a group covers in one turn of its loop.
  int least_turns = 1;        // That are worth a split of their own.
  int loads_per_turn = 1;     // Elements, for one thread.
  int sums = 1;               // That a thread holds.
  int store_run = 1;          // Neighbours among them.
  // For a template that stores without matmul_result.kernel.
  std::optional<View> store_view;
  // Of the terms, those that fill no turn. Else the last turn is padded.
  bool first_split_takes_rest = false;
  int64_t split_depth = 0;  // Where it is not left to the kernel: a multiple of turn_depth.
};

// Builds a matmul's kernel and, where k is split, the kernel that adds the parts.
class MatmulKernel {
 public:
  enum class Operands : uint8_t { kElements, kPacked };
  explicit MatmulKernel(const Matmul& matmul, Operands operands = Operands::kElements);

  KernelBuilder& builder() { return builder_; }
  const ElementType& element() const { return element_; }
  void load_blocks(const OperandBlock& lhs, const OperandBlock& rhs);
  Launches finish(const MatmulLayout& layout, Launches before = {});
  int64_t split_depth(const MatmulLayout& layout) const;

 private:
  void load_block(std::string_view side, const MatmulOperand& operand, const OperandBlock& block);

  const Matmul& matmul_;
  Operands operands_;
  KernelBuilder builder_;
  ElementType element_;
};

// For a product of no depth.
Launches emit_zero_matmul(const Matmul& matmul);

}  // namespace pumice
