#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/passes/steps.h"

namespace pumice {
namespace {

constexpr int64_t kProductsToRepayCopy = 16;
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

// The products that take each capture as weights in one run of the loop, counted until they are enough.
std::unordered_map<Value, int64_t> count_products(const Instruction& loop, int64_t unknown_rounds, int lanes) {
  const Computation& body = *loop.regions[1];
  std::unordered_map<Value, int64_t> in_round, in_run;
  for (const auto& instruction : body.instructions) {
    if (const Value* weights = weights_along_depth(*instruction, lanes)) ++in_round[before_transpose(*weights)];
    if (instruction->op != Op::kWhile) continue;
    for (const auto& [matrix, count] : count_products(*instruction, unknown_rounds, lanes)) in_round[matrix] += count;
  }
  const int64_t rounds = std::min(loop.as<WhileAttrs>().trip_count.value_or(unknown_rounds), kProductsToRepayCopy);
  for (auto k = static_cast<int>(loop.shapes.size()); k < loop.operands.size(); ++k) {
    int64_t& count = in_run[loop.operands[k]];
    count = std::min(count + rounds * in_round[body.parameter(k)], kProductsToRepayCopy);
  }
  return in_run;
}

// From a matrix to its transpose.
using Copies = std::unordered_map<Value, Value>;

Copies copy_weights(const Instruction& loop, bool is_nested, Builder& builder, int lanes) {
  // A nested loop would pay for its copies in every outer round, so only one that is known to be long gets them.
  const auto products = count_products(loop, is_nested ? 0 : kProductsToRepayCopy, lanes);
  Copies copies;
  int64_t bytes = 0;
  for (const Value matrix : loop.operands | std::views::drop(loop.shapes.size())) {
    const Shape& shape = matrix.shape();
    const bool fits = shape.elements() >= kFewestWeights && shape.elements() <= kMostWeights &&
                      bytes + shape.bytes() <= kMostCopiedBytes;
    if (!fits || products.at(matrix) < kProductsToRepayCopy || copies.contains(matrix)) continue;
    bytes += shape.bytes();
    copies[matrix] = builder.transpose(matrix, {1, 0});
  }
  return copies;
}

void use_copies(Instruction& loop, const Copies& outside, int lanes) {
  Computation& body = *loop.regions[1];
  Copies copies;
  for (auto k = static_cast<int>(loop.shapes.size()), end = static_cast<int>(loop.operands.size()); k < end; ++k) {
    const auto copy = outside.find(loop.operands[k]);
    if (copy != outside.end()) copies[body.parameter(k)] = add_capture(loop, copy->second);
  }
  rewrite(body, [&](Instruction& instruction, Builder& builder) {
    if (instruction.op == Op::kWhile) use_copies(instruction, copies, lanes);
    Value* weights = weights_along_depth(instruction, lanes);
    if (!weights || !copies.contains(before_transpose(*weights))) return std::nullopt;
    const Value copy = copies.at(before_transpose(*weights));
    *weights = is_transposed(*weights) ? copy : builder.transpose(copy, {1, 0});
    return std::nullopt;
  });
}

// Outer loops go first, so that a copy is made as far out as its matrix stays the same.
bool transpose_weights_in(Computation& computation, bool is_nested, int lanes) {
  bool changed = false;
  rewrite(computation, [&](Instruction& instruction, Builder& builder) {
    const bool is_loop = instruction.op == Op::kWhile;
    const Copies copies = is_loop ? copy_weights(instruction, is_nested, builder, lanes) : Copies{};
    if (!copies.empty()) use_copies(instruction, copies, lanes);
    changed |= !copies.empty();
    for (const auto& region : instruction.regions)
      changed |= transpose_weights_in(*region, is_nested || is_loop, lanes);
    return std::nullopt;
  });
  return changed;
}

}  // namespace

bool transpose_weights(Computation& entry, int lanes) { return transpose_weights_in(entry, false, lanes); }

}  // namespace pumice
