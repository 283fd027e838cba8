// Computes wide arrays in loops over blocks of their rows, so that they are never whole in memory. Exits that cannot
// share a loop, such as those of a gradient, compute them again.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "compiler/passes/steps.h"
#include "compiler/passes/wide_products.h"
#include "graph/rewrite.h"

namespace pumice {
namespace {

using Exit = WideArrays::Exit;
using Cut = std::tuple<const Instruction*, int, int64_t>;  // A value and an axis.
using Positions = std::unordered_map<const Instruction*, int>;

constexpr int kDeepestBlock = 200;  // Operations in a row, which bounds the recursion.

// Each loop computes the products again. Past a forward and a backward pass, that pays only where memory is short.
constexpr size_t kMostPhases = 3;
constexpr int64_t kHugeElements = int64_t{1} << 29;

// The exits of one loop, which stands in the place of the first.
class Phase {
 public:
  Phase(const WideArrays& arrays, const Positions& positions, const Exit& first)
      : arrays_(arrays), positions_(positions), start_(positions.at(first.instruction)) {}

  const WideArrays& arrays() const { return arrays_; }
  const std::vector<const Exit*>& exits() const { return exits_; }

  bool try_add(const Exit& exit) {
    if (!can_cut_operands(*exit.instruction, exit.operand_axes, 0)) return false;
    exits_.push_back(&exit);
    return true;
  }

  const Exit* exit_of(const Instruction* instruction) const {
    const auto found = std::ranges::find(exits_, instruction, &Exit::instruction);
    return found == exits_.end() ? nullptr : *found;
  }

  bool is_before(Value value) const {
    const auto position = positions_.find(value.def);
    return position == positions_.end() || position->second < start_;
  }

  // Whether it exists before the loop, or cheaply can.
  bool is_available(Value value, int depth = 0) {
    if (arrays_.axes.contains(value.def)) return false;
    if (is_before(value)) return true;
    const OpClass kind = op_class(value.op());
    if (depth > kDeepestBlock || !(kind == OpClass::kSource || kind == OpClass::kMover || is_elementwise(value.op()))) {
      return false;
    }
    if (const auto known = available_.find(value); known != available_.end()) return known->second;
    const auto is_had = [&](Value operand) { return is_available(operand, depth + 1); };
    return available_[value] = std::ranges::all_of(value.def->operands, is_had);
  }

  // Where a block of the value is to be computed in the loop, and not cut from the whole: its operands' axes.
  std::optional<Dims> recipe(Value value, int64_t axis) {
    if (const Exit* exit = exit_of(value.def)) {
      return exit->axis == axis && axis != kNoAxis ? std::optional(exit->operand_axes) : std::nullopt;
    }
    const bool is_large = value.shape().elements() > arrays_.rows * arrays_.block_rows;
    const bool is_inside =
        arrays_.axes.contains(value.def) || (is_light(*value.def) && (is_large || !is_available(value)));
    return is_inside ? block_axes(*value.def, axis) : std::nullopt;
  }

 private:
  bool can_cut_operands(const Instruction& user, const Dims& axes, int depth) {
    for (size_t k = 0; k < axes.size(); ++k) {
      const Value value = user.operands[k];
      if (cuttable_.contains({value.def, value.index, axes[k]})) continue;
      const std::optional<Dims> inner = recipe(value, axes[k]);
      if (depth > kDeepestBlock || !(inner ? can_cut_operands(*value.def, *inner, depth + 1) : is_available(value))) {
        return false;
      }
      cuttable_.emplace(value.def, value.index, axes[k]);
    }
    return true;
  }

  const WideArrays& arrays_;
  const Positions& positions_;
  const int start_;
  std::vector<const Exit*> exits_;
  std::unordered_map<Value, bool> available_;
  std::set<Cut> cuttable_;
};

// Builds the work on one block of rows.
class BlockBuilder {
 public:
  BlockBuilder(Phase& phase, Computation& computation, Value start, int64_t rows, std::function<Value(Value)> whole)
      : phase_(phase), computation_(computation), start_(start), rows_(rows), whole_(std::move(whole)) {}

  // Takes the exits' results so far.
  Values advance(Values state) {
    auto next = state.begin();
    for (const Exit* exit : phase_.exits()) {
      Builder builder(computation_, exit->instruction->origin);
      for (Value result : exit->instruction->results()) {
        Value& total = *next++;
        if (exit->axis == kNoAxis) {
          Instruction& part = copy(*exit->instruction, kNoAxis, exit->operand_axes);
          part.shapes = {total.shape()};
          total = builder.elementwise(Op::kAdd, {total, part.result()});
        } else {
          const Value part = block(result, exit->axis);
          total = builder.add_value(Op::kDynamicUpdateSlice, with_starts({total, part}, exit->axis, builder),
                                    total.shape());
        }
      }
    }
    return state;
  }

 private:
  Values with_starts(Values operands, int64_t axis, Builder& builder) const {
    const int64_t rank = operands[0].shape().rank();
    for (int64_t d = 0; d < rank; ++d) operands.push_back(d == axis ? start_ : builder.integer_like(start_, 0));
    return operands;
  }

  Instruction& copy(const Instruction& original, int64_t axis, const Dims& operand_axes) {
    std::unique_ptr<Instruction> copied = clone_instruction(original);
    for (size_t k = 0; k < operand_axes.size(); ++k) copied->operands[k] = block(original.operands[k], operand_axes[k]);
    for (Shape& shape : copied->shapes) {
      if (axis != kNoAxis) shape.dims[axis] = rows_;
    }
    return computation_.append(std::move(copied));
  }

  Value block(Value value, int64_t axis) {
    if (const auto known = blocks_.find({value.def, value.index, axis}); known != blocks_.end()) return known->second;
    if (const std::optional<Dims> axes = phase_.recipe(value, axis)) {
      for (Value result : copy(*value.def, axis, *axes).results()) blocks_[{value.def, result.index, axis}] = result;
      return blocks_.at({value.def, value.index, axis});
    }
    return blocks_[{value.def, value.index, axis}] = leaf(value, axis);
  }

  Value leaf(Value value, int64_t axis) {
    Builder builder(computation_, phase_.exits()[0]->instruction->origin);
    Shape shape = value.shape();
    if (axis != kNoAxis) shape.dims[axis] = rows_;
    if (const Literal* splat = splat_of(value)) return builder.constant(*splat, shape.dims);
    // The slice of an iota is fused with it, and never stored.
    const Value source =
        value.op() == Op::kIota ? builder.iota(value.shape(), value.def->dims_attr()[0]) : whole_(value);
    return axis == kNoAxis ? source : builder.add_value(Op::kDynamicSlice, with_starts({source}, axis, builder), shape);
  }

  Phase& phase_;
  Computation& computation_;
  const Value start_;
  const int64_t rows_;
  const std::function<Value(Value)> whole_;
  std::map<Cut, Value> blocks_;
};

class RowBlocker {
 public:
  explicit RowBlocker(Computation& computation) : computation_(computation), found_(find_wide_arrays(computation)) {}

  bool run() {
    if (found_.empty()) return false;
    for (const auto& instruction : computation_.instructions) positions_.emplace(instruction.get(), positions_.size());
    for (const WideArrays& arrays : found_) plan_phases(arrays);
    return rewrite(computation_, [&](Instruction& instruction, Builder& builder) -> std::optional<Values> {
      if (const auto phase = phases_.find(&instruction); phase != phases_.end()) build(phase->second, builder);
      if (instruction.shapes.empty() || !replaced_.contains(instruction.result())) return std::nullopt;
      Values results = instruction.results();
      for (Value& result : results) result = replaced_.at(result);
      return results;
    });
  }

 private:
  void plan_phases(const WideArrays& arrays) {
    std::deque<Phase> phases;
    for (const Exit& exit : arrays.exits) {
      if (!phases.empty() && phases.back().try_add(exit)) continue;
      if (!phases.emplace_back(arrays, positions_, exit).try_add(exit)) return;
    }
    if (phases.size() > kMostPhases && arrays.elements < kHugeElements) return;
    for (const Phase& phase : phases) phases_.emplace(phase.exits()[0]->instruction, phase);
  }

  // An available value, as it stands before the loop.
  Value outside(Value value, const Phase& phase) {
    if (const auto found = replaced_.find(value); found != replaced_.end()) return found->second;
    if (phase.is_before(value)) return value;
    if (const auto found = hoisted_.find(value); found != hoisted_.end()) return found->second;
    std::unique_ptr<Instruction> early = clone_instruction(*value.def);
    for (Value& operand : early->operands) operand = outside(operand, phase);
    return hoisted_[value] = computation_.append(std::move(early)).result();
  }

  Values build_loop(Phase& phase, Values state, int64_t end, Builder& builder) {
    const Origin& origin = phase.exits()[0]->instruction->origin;
    const int64_t step = phase.arrays().block_rows;
    state.push_back(builder.zeros({DType::kI32}));
    auto condition = std::make_unique<Computation>(), body = std::make_unique<Computation>();
    Builder testing(*condition, origin), stepping(*body, origin);
    Values operands, carried;
    const auto pass = [&](Value value) {
      operands.push_back(value);
      testing.parameter(value.shape());
      return stepping.parameter(value.shape());
    };
    for (Value value : state) carried.push_back(pass(value));
    const Value start = carried.back();
    carried.pop_back();
    carried = BlockBuilder(phase, *body, start, step, [&](Value value) {
                return pass(outside(value, phase));
              }).advance(carried);
    carried.push_back(stepping.elementwise(Op::kAdd, {start, stepping.integer_like(start, step)}));
    stepping.finish(carried);
    std::ranges::stable_partition(body->instructions, [](const auto& each) { return each->op == Op::kParameter; });
    const Value counter = condition->parameter(static_cast<int>(state.size()) - 1);
    testing.finish({testing.compare(Direction::kLt, counter, testing.integer_like(counter, end))});

    Instruction& loop = builder.add(Op::kWhile, operands, {}, WhileAttrs{});
    for (Value value : state) loop.shapes.push_back(value.shape());
    loop.add_region(std::move(condition));
    loop.add_region(std::move(body));
    return loop.results();
  }

  void build(Phase& phase, Builder& builder) {
    Values results, state;
    for (const Exit* exit : phase.exits()) {
      for (Value result : exit->instruction->results()) {
        const bool sums_wider = exit->axis == kNoAxis && bit_width(result.dtype()) < 32;
        results.push_back(result);
        state.push_back(builder.zeros({sums_wider ? DType::kF32 : result.dtype(), result.dims()}));
      }
    }
    const int64_t rest = phase.arrays().rows % phase.arrays().block_rows;
    state = build_loop(phase, state, phase.arrays().rows - rest, builder);
    const Value end = state.back();
    state.pop_back();
    if (rest > 0) {
      state = BlockBuilder(phase, computation_, end, rest, [&](Value value) {
                return outside(value, phase);
              }).advance(state);
    }
    for (size_t k = 0; k < results.size(); ++k) replaced_[results[k]] = builder.convert(state[k], results[k].dtype());
  }

  Computation& computation_;
  const std::vector<WideArrays> found_;
  Positions positions_;
  std::unordered_map<const Instruction*, Phase> phases_;  // By their first exits.
  std::unordered_map<Value, Value> replaced_, hoisted_;
};

}  // namespace

bool compute_in_row_blocks(Computation& computation) { return RowBlocker(computation).run(); }

}  // namespace pumice
