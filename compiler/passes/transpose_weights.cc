#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/passes/steps.h"

namespace pumice {
namespace {

constexpr int64_t kFewestRoundsToTranspose = 8;
constexpr int64_t kFewestWeights = 1 << 10;    // Fewer stay in registers.
constexpr int64_t kMostWeights = 1 << 17;      // More get a kernel of their own, which reads them either way.
constexpr int64_t kMostCopiedBytes = 2 << 20;  // For each loop.

bool is_transposed(Value matrix) { return matrix.op() == Op::kTranspose && matrix.def->dims_attr()[0] == 1; }
Value before_transpose(Value matrix) { return is_transposed(matrix) ? matrix.def->operands[0] : matrix; }

// The operand of a product whose lines lie along the lanes, if it is a matrix and its terms are neighbours in memory.
Value* weights_along_depth(Instruction& dot, int lanes) {
  if (dot.op != Op::kDotGeneral) return nullptr;
  const auto& dims = dot.as<DotAttrs>();
  if (!dims.lhs_batch.empty() || dims.rhs_contracting.size() != 1) return nullptr;
  const Value rhs = dot.operands[1];
  const bool is_left = rhs.shape().elements() == rhs.dims()[dims.rhs_contracting[0]];
  Value& weights = dot.operands[is_left ? 0 : 1];
  const int64_t depth = (is_left ? dims.lhs_contracting : dims.rhs_contracting)[0];
  if (weights.shape().rank() != 2 || weights.dims()[1 - depth] < 2 * int64_t{lanes}) return nullptr;
  return depth == (is_transposed(weights) ? 0 : 1) ? &weights : nullptr;
}

Value add_capture(Instruction& loop, Value captured) {
  for (const auto& region : loop.regions) {
    Builder(*region, loop.origin).parameter(captured.shape());
    auto& instructions = region->instructions;
    std::rotate(instructions.begin() + std::ssize(loop.operands), instructions.end() - 1, instructions.end());
  }
  loop.operands.push_back(captured);
  return loop.regions[1]->parameters().back();
}

// Gives the body a transposed copy of each capture that is worth one.
std::unordered_map<Value, Value> capture_transposes(Instruction& loop, Builder& builder, int lanes) {
  const Computation& body = *loop.regions[1];
  std::unordered_set<Value> wanted;
  for (const auto& instruction : body.instructions) {
    if (const Value* weights = weights_along_depth(*instruction, lanes)) wanted.insert(before_transpose(*weights));
  }
  std::unordered_map<Value, Value> copies;
  int64_t bytes = 0;
  for (auto k = static_cast<int>(loop.shapes.size()), end = static_cast<int>(loop.operands.size()); k < end; ++k) {
    const Shape& shape = loop.operands[k].shape();
    const bool fits = shape.elements() >= kFewestWeights && shape.elements() <= kMostWeights &&
                      bytes + shape.bytes() <= kMostCopiedBytes;
    if (!fits || !wanted.contains(body.parameter(k))) continue;
    bytes += shape.bytes();
    copies[body.parameter(k)] = add_capture(loop, builder.transpose(loop.operands[k], {1, 0}));
  }
  return copies;
}

}  // namespace

bool transpose_weights(Computation& computation, int lanes) {
  bool changed = false;
  rewrite(computation, [&](Instruction& loop, Builder& outside) {
    if (loop.op != Op::kWhile) return std::nullopt;
    if (loop.as<WhileAttrs>().trip_count.value_or(kFewestRoundsToTranspose) < kFewestRoundsToTranspose) {
      return std::nullopt;
    }
    const std::unordered_map<Value, Value> copies = capture_transposes(loop, outside, lanes);
    changed |= !copies.empty();
    rewrite(*loop.regions[1], [&](Instruction& dot, Builder& inside) {
      Value* weights = weights_along_depth(dot, lanes);
      if (!weights || !copies.contains(before_transpose(*weights))) return std::nullopt;
      const Value copy = copies.at(before_transpose(*weights));
      *weights = is_transposed(*weights) ? copy : inside.transpose(copy, {1, 0});
      return std::nullopt;
    });
    return std::nullopt;
  });
  return changed;
}

}  // namespace pumice
