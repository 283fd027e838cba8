#include "compiler/fusion/placement.h"

#include <algorithm>

#include "compiler/codegen/scalar.h"
#include "compiler/plain_matmul.h"

namespace pumice {
namespace {

constexpr size_t kMostLeaves = 4;
constexpr size_t kMostReads = 16;
// Steps worth repeating for each element of a broadcast, to save a launch.
constexpr int kRepeatBudget = 6;
// Steps worth repeating in a matmul's inner loop: a conversion and a scale.
constexpr int kMatmulBudget = 2;
// A matmul reads an operand once where the other has no more rows or columns than this.
constexpr int64_t kFewRows = 4;

// Needs no memory to be read at all.
bool is_generated(const Instruction& instruction) {
  if (instruction.shapes.size() != 1 || instruction.shape().bytes() == 0) return false;
  return instruction.op == Op::kIota || splat_of(instruction.result());
}

bool is_inlinable(const Instruction& instruction) {
  return is_elementwise(instruction.op) || op_class(instruction.op) == OpClass::kMover || is_generated(instruction);
}

bool keeps_offsets(Op op) { return is_elementwise(op) || op == Op::kReshape; }

Value behind_reshapes(Value value) {
  while (value.op() == Op::kReshape) value = value.def->operands[0];
  return value;
}

bool rereads_operand(const Instruction& reader, int operand) {
  const int64_t elements = reader.operands[operand].shape().elements();
  switch (reader.op) {
    case Op::kDotGeneral: {
      const auto& dims = reader.as<DotAttrs>();
      const int64_t depth = product(pick(reader.operands[0].dims(), dims.lhs_contracting));
      return reader.shape().elements() / kFewRows > elements / std::max<int64_t>(depth, 1);
    }
    case Op::kBroadcastInDim:
    case Op::kDynamicSlice:
    case Op::kView:
    case Op::kGather: return reader.shape().elements() > elements;
    case Op::kPad: return operand == 1;
    case Op::kDynamicUpdateSlice: return operand > 1;
    case Op::kConvolution:
    case Op::kReduceWindow: return true;
    default: return false;
  }
}

}  // namespace

int updated_operand_count(const Instruction& instruction) {
  const bool updates = instruction.op == Op::kDynamicUpdateSlice || instruction.op == Op::kScatterRows;
  return updates ? static_cast<int>(instruction.shapes.size()) : 0;
}

bool is_product(Op op) { return op == Op::kDotGeneral || op == Op::kConvolution; }

bool takes_epilogue(Op op) { return is_product(op) || op == Op::kDft || op == Op::kReduce || op == Op::kReduceWindow; }

int kernel_weight(const Instruction& instruction) {
  if (instruction.op == Op::kConcatenate) return 1 + static_cast<int>(instruction.operands.size()) / 4;
  return 1 + element_cost(instruction) / 8 + (is_elementwise(instruction.op) ? loop_steps(instruction) / 8 : 0);
}

Placements::Placements(const Computation& computation, const DeviceInfo& device)
    : computation_(computation),
      device_(device),
      // A GPU has arithmetic to spare for each byte that it moves; a CPU has not.
      recompute_budget_(device.family == KernelFamily::kGpu ? 24 : 8),
      placements_(computation.instructions.size()),
      kernel_sizes_(computation.instructions.size()) {
  survey();
  for (int position = static_cast<int>(placements_.size()) - 1; position >= 0; --position) place(position);
}

void Placements::survey() {
  std::vector<int> users(placements_.size());
  for (int here = 0; here < placements_.size(); ++here) {
    const Instruction& user = instruction(here);
    positions_[&user] = here;
    const bool is_kernel = is_inlinable(user) || op_class(user.op) == OpClass::kHero;
    for (int k = 0; k < user.operands.size(); ++k) {
      const int producer = position(user.operands[k].def);
      const bool is_updated = k < updated_operand_count(user);
      ++users[producer];
      placements_[producer].stored |= is_updated || !is_kernel;
      if (is_updated) first_updates_.emplace(behind_reshapes(user.operands[k]), here);
    }
    placements_[here].stored = !is_inlinable(user);
    if (plain_matmul(user, device_)) {
      placements_[here].stands_alone = true;
      for (Value operand : user.operands) {
        const Instruction* source = library_source(operand).def;
        placements_[position(source)].stored |= !is_generated(*source);
      }
    }
  }
  for (const auto& each : computation_.instructions) recipes_.push_back(recipe_for(*each, users));
}

Placements::Recipe Placements::recipe_for(const Instruction& instruction, const std::vector<int>& users) const {
  if (!is_inlinable(instruction) || is_generated(instruction)) return {};
  Recipe recipe{.cost = element_cost(instruction)};
  for (auto operand = instruction.operands.begin(); operand != instruction.operands.end(); ++operand) {
    if (is_generated(*operand->def) || std::find(instruction.operands.begin(), operand, *operand) != operand) continue;
    const int from = position(operand->def);
    Recipe part = recipes_[from];
    if (!is_inlinable(*operand->def)) {
      part = {0, {*operand}, from, takes_epilogue(operand->op())};
    } else if (placements_[from].stored || (part.follows_hero && users[from] > 1)) {
      part.cost = 0;
      part.leaves = {*operand};
    }
    recipe.cost = std::min(recipe.cost + part.cost, kMostKernelWeight);
    for (Value leaf : part.leaves) {
      if (std::ranges::count(recipe.leaves, leaf) == 0) recipe.leaves.push_back(leaf);
    }
    if (part.latest > recipe.latest) recipe.follows_hero = keeps_offsets(instruction.op);
    if (part.latest >= recipe.latest) recipe.follows_hero &= part.follows_hero;
    recipe.latest = std::max(recipe.latest, part.latest);
    if (recipe.leaves.size() > kMostLeaves) {
      recipe.leaves.resize(kMostLeaves + 1);
      break;
    }
  }
  return recipe;
}

// Reading a part of an array in a kernel that runs once the array is overwritten would cost a copy of all of it.
bool Placements::outlives_its_source(int position) const {
  const Instruction& part = instruction(position);
  const Value source = behind_reshapes(part.operands[0]);
  const auto update = first_updates_.find(source);
  return update != first_updates_.end() && part.shape().elements() < source.shape().elements() &&
         std::ranges::any_of(placements_[position].reads,
                             [&](const Read& read) { return read.root >= update->second; });
}

bool Placements::should_inline(int position) const {
  const Instruction& candidate = instruction(position);
  const std::vector<Read>& reads = placements_[position].reads;
  if (is_generated(candidate) || candidate.op == Op::kReshape) return true;
  if (!device_.wants_optimisation) return false;
  if (placements_[position].stored || reads.size() > kMostReads || outlives_its_source(position)) return false;

  // Index arithmetic alone is cheaper than any store, and storing a broadcast can cost much memory.
  const bool only_moves = op_class(candidate.op) == OpClass::kMover && op_info(candidate.op).cost == 0;
  const int most_weight = only_moves ? 2 * kMostKernelWeight : kMostKernelWeight;
  if (std::ranges::any_of(reads, [&](const Read& read) { return kernel_sizes_[read.root] >= most_weight; }))
    return false;
  if (only_moves) return true;

  const bool repeated = std::ranges::any_of(reads, &Read::repeated);
  if (reads.size() == 1 && !repeated) return true;

  const Recipe& recipe = recipes_[position];
  if (recipe.follows_hero || recipe.leaves.size() > kMostLeaves) return false;
  if (std::ranges::any_of(reads, [](const Read& read) { return read.repeated && read.in_matmul; })) {
    return recipe.cost <= kMatmulBudget && recipe.leaves.size() <= 1 && is_elementwise(candidate.op);
  }
  if (recipe.cost > (repeated ? kRepeatBudget : recompute_budget_)) return false;
  const int64_t bytes = candidate.shape().bytes();
  int64_t leaf_bytes = 0;
  for (Value leaf : recipe.leaves) {
    leaf_bytes += std::min(leaf.shape().elements(), candidate.shape().elements()) * byte_width(leaf.dtype());
  }
  const auto count = static_cast<int64_t>(reads.size());
  return candidate.shape().elements() == 1 || leaf_bytes * count < leaf_bytes + bytes * (1 + count);
}

void Placements::add_reads(Value operand, const std::vector<Read>& reads) {
  std::vector<Read>& all = placements_[position(operand.def)].reads;
  all.insert(all.end(), reads.begin(), reads.end());
}

// Users come later, so their reads are all known by now.
void Placements::place(int here) {
  const Instruction& current = instruction(here);
  Placement& placement = placements_[here];
  std::ranges::sort(placement.reads);
  placement.reads.erase(std::ranges::unique(placement.reads).begin(), placement.reads.end());
  if (is_inlinable(current)) {
    placement.inlined = should_inline(here);
    placement.stored |= !placement.inlined;
  }
  if (current.op == Op::kReshape && placement.stored) placements_[position(current.operands[0].def)].stored = true;
  placement.is_root = op_class(current.op) == OpClass::kHero ||
                      (placement.stored && is_inlinable(current) && current.op != Op::kReshape);

  std::vector<Read> evaluations = placement.inlined ? placement.reads : std::vector<Read>();
  if (placement.is_root) evaluations.push_back({.root = here});
  for (const Read& read : evaluations) kernel_sizes_[read.root] += kernel_weight(current);

  for (int k = updated_operand_count(current); k < current.operands.size(); ++k) {
    std::vector<Read> reads = evaluations;
    // The arrays of one reduction or sort are read together; any other operand has an index map of its own.
    const bool together = current.op == Op::kReduce || current.op == Op::kSort || current.op == Op::kScan;
    for (Read& read : reads) {
      if (!keeps_offsets(current.op)) read.map = together ? -1 : map_count_++;
      read.repeated |= rereads_operand(current, k);
      read.in_matmul |= is_product(current.op);
    }
    add_reads(current.operands[k], reads);
  }
}

}  // namespace pumice
