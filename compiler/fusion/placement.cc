#include "compiler/fusion/placement.h"

#include <algorithm>
#include <utility>

#include "compiler/codegen/scalar.h"
#include "compiler/plain_matmul.h"

namespace pumice {
namespace {

constexpr size_t kMostLeaves = 4;
constexpr size_t kMostReads = 16;
constexpr size_t kMostMakers = 128;  // Of an update, that are looked at.
// Drivers take far longer over one more array to load than over a step, and one for SIMD registers over any load.
constexpr int kArrayWeight = 16, kSimdLoadWeight = 6;
constexpr int kMostTermWeight = 24;
// Steps worth repeating for each element of a broadcast, to save a launch.
constexpr int kRepeatBudget = 6;
constexpr int kManyRepeats = 5;  // Read::repeats counts no further.
// What is far larger than all that it is made from is worth computing a few times over, to keep it out of memory.
constexpr int64_t kLeastGrowthToRecompute = 64;
constexpr int64_t kLeastRecomputedBytes = 1 << 20;
constexpr int kGrowthBudget = 64;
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

// The array in memory of which `value` only picks elements, if there is one.
std::optional<Value> array_behind(Value value) {
  while (op_class(value.op()) == OpClass::kMover && op_info(value.op()).cost == 0) value = value.def->operands[0];
  return is_inlinable(*value.def) || value.shape().elements() <= 1 ? std::nullopt : std::optional(value);
}

// Stops at one more than kMostLeaves.
void add_a_few(const Values& more, Values& few) {
  for (Value value : more) {
    if (few.size() <= kMostLeaves && std::ranges::count(few, value) == 0) few.push_back(value);
  }
}

// Whether `update` is computed from parts of `array` that together are larger, as the step of a stencil is. They could
// not be read while the array is overwritten, and it is cheaper to store the update than them.
bool is_made_of_larger_parts(Value update, Value array) {
  std::vector<const Instruction*> makers = {update.def};
  int64_t elements = 0;
  for (size_t k = 0; k < std::min(makers.size(), kMostMakers); ++k) {
    const Instruction& maker = *makers[k];
    if (!is_inlinable(maker) || is_generated(maker)) continue;
    const bool is_part =
        behind_reshapes(maker.operands[0]) == array && maker.shape().elements() < array.shape().elements();
    if (is_part) elements += maker.shape().elements();
    for (Value operand : maker.operands) {
      if (operand != array && std::ranges::count(makers, operand.def) == 0) makers.push_back(operand.def);
    }
  }
  return elements > update.shape().elements();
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

int repeats_of(const Instruction& reader, int operand) {
  if (!rereads_operand(reader, operand)) return 1;
  if (reader.op != Op::kBroadcastInDim) return kManyRepeats;
  return static_cast<int>(
      std::min<int64_t>(reader.shape().elements() / reader.operands[0].shape().elements(), kManyRepeats));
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
      kernel_sizes_(computation.instructions.size()),
      users_(computation.instructions.size()) {
  survey();
  for (int position = static_cast<int>(placements_.size()) - 1; position >= 0; --position) place(position);
}

void Placements::survey() {
  std::vector<int> last_users(placements_.size(), -1);
  for (int here = 0; here < placements_.size(); ++here) {
    const Instruction& user = instruction(here);
    positions_[&user] = here;
    const bool is_kernel = is_inlinable(user) || op_class(user.op) == OpClass::kHero;
    for (int k = 0; k < user.operands.size(); ++k) {
      const int producer = position(user.operands[k].def);
      const bool is_updated = k < updated_operand_count(user);
      if (std::exchange(last_users[producer], here) != here) ++users_[producer];
      placements_[producer].stored |= is_updated || !is_kernel;
      if (is_updated) first_updates_.emplace(behind_reshapes(user.operands[k]), here);
    }
    placements_[here].stored = !is_inlinable(user);
    if (updated_operand_count(user) == 1) {
      const Value update = user.op == Op::kScatterRows ? user.operands.back() : user.operands[1];
      placements_[position(update.def)].stored |= is_made_of_larger_parts(update, behind_reshapes(user.operands[0]));
    }
    if (plain_matmul(user, device_)) {
      placements_[here].stands_alone = true;
      for (Value operand : user.operands) {
        const Instruction* source = library_source(operand).def;
        placements_[position(source)].stored |= !is_generated(*source);
      }
    }
  }
  for (const auto& each : computation_.instructions) {
    const Recipe& recipe = recipes_.emplace_back(recipe_for(*each));
    // A long sum of products grows in their epilogues, or all of them would wait in memory for one huge kernel.
    placements_[position(each.get())].stored |= recipe.follows_hero && recipe.products.size() >= kMostLeaves;
    int weight = kernel_weight(*each);
    for (int operand : own_operands(*each)) weight += term_weights_[operand];
    term_weights_.push_back(std::min(weight, kMostKernelWeight));
  }
}

std::set<int> Placements::own_operands(const Instruction& user) const {
  std::set<int> own;
  for (Value operand : user.operands) {
    if (is_inlinable(*operand.def) && users_[position(operand.def)] == 1) own.insert(position(operand.def));
  }
  return own;
}

Placements::Recipe Placements::recipe_for(const Instruction& instruction) const {
  if (!is_inlinable(instruction) || is_generated(instruction)) return {};
  Recipe recipe{.cost = element_cost(instruction)};
  for (auto operand = instruction.operands.begin(); operand != instruction.operands.end(); ++operand) {
    if (is_generated(*operand->def) || std::find(instruction.operands.begin(), operand, *operand) != operand) continue;
    const int from = position(operand->def);
    Recipe part = recipes_[from];
    if (!is_inlinable(*operand->def)) {
      part = {0, {*operand}, from, takes_epilogue(operand->op())};
      if (is_product(operand->op())) part.products = {*operand};
    } else if (placements_[from].stored || (part.follows_hero && users_[from] > 1) ||
               (instruction.op == Op::kBroadcastInDim && rereads_operand(instruction, 0) &&
                part.cost > kGrowthBudget)) {
      part.cost = 0;
      part.leaves = {*operand};
      part.products.clear();
    }
    recipe.cost = std::min(recipe.cost + part.cost, kMostKernelWeight);
    add_a_few(part.leaves, recipe.leaves);
    add_a_few(part.products, recipe.products);
    if (part.latest > recipe.latest) recipe.follows_hero = keeps_offsets(instruction.op);
    if (part.latest >= recipe.latest) recipe.follows_hero &= part.follows_hero;
    recipe.latest = std::max(recipe.latest, part.latest);
    if (recipe.leaves.size() > kMostLeaves && !is_elementwise(instruction.op)) break;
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
  const auto is_full = [&](const Read& read) { return kernel_sizes_[read.root] >= most_weight; };
  if (!counted_early_.contains(position) && std::ranges::any_of(reads, is_full)) return false;
  if (only_moves) return true;

  const bool repeated = std::ranges::any_of(reads, [](const Read& read) { return read.repeats > 1; });
  if (reads.size() == 1 && !repeated) return true;

  const Recipe& recipe = recipes_[position];
  if (recipe.follows_hero || recipe.leaves.size() > kMostLeaves) return false;
  if (std::ranges::any_of(reads, [](const Read& read) { return read.repeats > 1 && read.in_matmul; })) {
    return recipe.cost <= kMatmulBudget && recipe.leaves.size() <= 1 && is_elementwise(candidate.op);
  }
  const int64_t bytes = candidate.shape().bytes();
  int64_t leaf_bytes = 0;
  for (Value leaf : recipe.leaves) {
    leaf_bytes += std::min(leaf.shape().elements(), candidate.shape().elements()) * byte_width(leaf.dtype());
  }
  const auto count = static_cast<int64_t>(reads.size());
  if (device_.family == KernelFamily::kGpu && count == 1 && reads[0].repeats < kManyRepeats &&
      recipe.cost <= kGrowthBudget && bytes >= std::max(kLeastRecomputedBytes, leaf_bytes * kLeastGrowthToRecompute)) {
    return true;
  }
  if (recipe.cost > (repeated ? kRepeatBudget : recompute_budget_)) return false;
  return candidate.shape().elements() == 1 || leaf_bytes * count < leaf_bytes + bytes * (1 + count);
}

void Placements::add_reads(Value operand, const std::vector<Read>& reads) {
  std::vector<Read>& all = placements_[position(operand.def)].reads;
  all.insert(all.end(), reads.begin(), reads.end());
}

int Placements::note_loads(const Instruction& user, int root) {
  if (!is_elementwise(user.op)) return 0;
  int weight = 0;
  for (Value operand : user.operands) {
    const std::optional<Value> array = array_behind(operand);
    if (!array) continue;
    const bool is_new_array = loaded_[root].insert(*array).second, is_new_part = loaded_[root].insert(operand).second;
    weight += is_new_array ? kArrayWeight : is_new_part && device_.simd_lanes() > 0 ? kSimdLoadWeight : 0;
  }
  return weight;
}

// A program may list all the terms of a long sum before it adds any. If they counted only in their turn, the additions
// would fill the kernel, and each term would need one of its own.
void Placements::count_with_terms(int position, int root) {
  const Instruction& current = instruction(position);
  kernel_sizes_[root] += kernel_weight(current) + note_loads(current, root);
  if (!is_elementwise(current.op) && !counted_early_.contains(position)) return;
  for (int operand : own_operands(current)) {
    if (term_weights_[operand] > kMostTermWeight || placements_[operand].stored) continue;
    counted_early_.insert(operand);
    count_with_terms(operand, root);
  }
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
  for (const Read& read : evaluations) {
    if (read.root == here || !counted_early_.contains(here)) count_with_terms(here, read.root);
  }

  for (int k = updated_operand_count(current); k < current.operands.size(); ++k) {
    std::vector<Read> reads = evaluations;
    // The arrays of one reduction or sort are read together; any other operand has an index map of its own.
    const bool together = current.op == Op::kReduce || current.op == Op::kSort || current.op == Op::kScan;
    for (Read& read : reads) {
      if (!keeps_offsets(current.op)) read.map = together ? -1 : map_count_++;
      read.repeats = std::min(read.repeats * repeats_of(current, k), kManyRepeats);
      read.in_matmul |= is_product(current.op);
    }
    add_reads(current.operands[k], reads);
  }
}

}  // namespace pumice
