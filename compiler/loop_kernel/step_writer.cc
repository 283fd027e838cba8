#include "compiler/loop_kernel/step_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/registers.h"
#include "compiler/codegen/totals.h"

namespace pumice {
namespace {

std::string both(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() ? a + b : fmt::format("{} && {}", a, b);
}

class StepWriter {
 public:
  StepWriter(const LoopStep& step, const StepLayout& layout, int group_size, std::string_view name, LoopArrays& arrays,
             const std::function<LoopArray&(Value)>& array_of)
      : step_(step),
        kernel_(*step.instruction),
        layout_(layout),
        group_size_(group_size),
        arrays_(arrays),
        array_of_(array_of) {
    if (step.depth > 0) totals_.emplace(step.heroes, std::string(name));
  }

  StepText write() const {
    StepText written;
    std::string text;
    if (totals_) {
      const Team team{layout_.lanes, layout_.shuffle_lanes, group_size_};
      written = {"", totals_->shared_declarations(team), totals_->shared_bytes(team)};
      for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) text += totals_->declare(turn);
      text += take_looped_passes();
      text += take_other_passes();
      text += join(team);
    }
    text += finish_tasks();
    const bool loops = layout_.turns > layout_.unrolled_turns;
    written.statements =
        loops ? counted_loop("turn", layout_.turns / layout_.unrolled_turns, text) : fmt::format("{{\n{}}}\n", text);
    return written;
  }

 private:
  struct Write {
    int result;
    Index offset;
    std::string value, condition;
    std::optional<Dims> pattern;
  };

  Emitter new_emitter() const {
    return Emitter([this](CodeBlock& block, Value parameter, const Index& offset) {
      const Values parameters = kernel_.regions[0]->parameters();
      const Value operand = kernel_.operands[std::ranges::find(parameters, parameter) - parameters.begin()];
      return arrays_.read(block, array_of_(operand), offset);
    });
  }

  Index lane(CodeBlock& block) const { return block.algebra().modulo(arrays_.thread(block), layout_.lanes); }

  struct Task {
    Index number;
    std::string is_own;  // Spare threads repeat the task of another. Empty where there are none.
  };

  // One for each unrolled turn.
  std::vector<Task> tasks(CodeBlock& block) const {
    LaneAlgebra& algebra = block.algebra();
    const int64_t teams = group_size_ / layout_.lanes, run = teams * layout_.unrolled_turns;
    const Index team = algebra.divide(arrays_.thread(block), layout_.lanes);
    const Index round = LoopArrays::turn(block, layout_.turns / layout_.unrolled_turns);
    std::vector<Task> all;
    if (layout_.row > 0) {
      const int64_t pieces = ceil_div(layout_.row, run);
      const RowPiece piece(block, algebra.modulo(round, pieces), run, layout_.row);
      const Index first = algebra.divide(round, pieces) * layout_.row + piece.start();
      for (int64_t k = 0; k < run; k += teams) all.push_back({first + team + k, piece.owns(team + k)});
      return all;
    }
    for (int64_t k = 0; k < run; k += teams) {
      const Index wanted = round * run + team + k;
      all.push_back(
          {step_.tasks == 1 ? Index{} : algebra.confine(wanted, step_.tasks), block.is_below(wanted, step_.tasks)});
    }
    return all;
  }

  void take_passes(Emitter& emitter, const std::vector<Task>& tasks, const Index& first, int64_t count,
                   std::string_view is_first) const {
    CodeBlock& block = emitter.block();
    const Index wanted = lane(block) + first * layout_.lanes;
    std::vector<Index> terms = {block.algebra().confine(wanted, step_.depth)};
    while (terms.size() < count) terms.push_back(terms.back() + layout_.lanes);
    for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) {
      totals_->take_terms(emitter, totals_->variables(turn), tasks[turn].number, terms,
                          block.is_below(wanted, step_.depth), is_first);
    }
  }

  std::string take_looped_passes() const {
    if (layout_.looped_passes == 0) return "";
    Emitter emitter = new_emitter();
    const int64_t rounds = layout_.looped_passes / layout_.terms_at_once;
    const Index first = emitter.algebra().common_variable("pass", rounds) * layout_.terms_at_once;
    take_passes(emitter, tasks(emitter.block()), first, layout_.terms_at_once, "pass == 0u");
    return counted_loop("pass", rounds, emitter.block().finish());
  }

  std::string take_other_passes() const {
    if (layout_.looped_passes == layout_.passes) return "";
    Emitter emitter = new_emitter();
    const std::vector<Task> own = tasks(emitter.block());
    for (int64_t k = layout_.looped_passes; k < layout_.passes; ++k)
      take_passes(emitter, own, {.constant = k}, 1, k == 0 ? "true" : "false");
    return in_braces(emitter.block());
  }

  // A team of several lanes has one turn.
  std::string join(const Team& team) const {
    Emitter emitter = new_emitter();
    totals_->join(emitter, totals_->variables(0), team);
    if (team.lanes > team.shuffle_lanes) emitter.block().statement("group_barrier();");  // For the next round.
    return in_braces(emitter.block());
  }

  Write update_slice(Emitter& emitter, const Index& task) const {
    const Instruction& hero = *step_.heroes[0];
    const Dims &dims = hero.shape().dims, &sizes = hero.operands[1].dims();
    Write write{0, emitter.updated_offset(hero, task), emitter.element(hero.operands[1], task)};
    // Where the slices cannot partly overlap, an element always goes to the same thread.
    const auto is_whole_or_one = [](int64_t size, int64_t whole) { return size == 1 || size == whole; };
    if (layout_.row == 0 && std::ranges::equal(sizes, dims, is_whole_or_one)) write.pattern = concat(dims, sizes);
    return write;
  }

  std::vector<Write> scatter(Emitter& emitter, const Index& task) const {
    const Instruction& hero = *step_.heroes[0];
    const int count = static_cast<int>(hero.shapes.size());
    CodeBlock& block = emitter.block();
    const std::vector<Index> digits = block.algebra().unflatten(task, hero.operands.back().dims());
    Index within;
    for (size_t d = 1; d < digits.size(); ++d) {
      within = within + digits[d] * hero.as<ScatterRowsAttrs>().window_strides[d - 1];
    }
    const Value keys = hero.operands[count];
    const int64_t last_key = hero.shape().elements() - 1 - block.algebra().highest(within);
    const Index offset = emitter.clamped_start(keys, digits[0], last_key) + within;
    Variables arguments;
    for (int k = 0; k < count; ++k) arguments.push_back(arrays_.read(block, array_of_(kernel_.result(k)), offset));
    for (int k = 0; k < count; ++k) {
      const Value updates = hero.operands[count + 1 + k];
      arguments.push_back(emitter.convert(updates.dtype(), hero.shapes[k].dtype, emitter.element(updates, task)));
    }
    const std::string is_kept =
        fmt::format("{} >= {}(0)", emitter.element(keys, digits[0]), register_type(keys.dtype()));
    std::vector<Write> writes;
    for (std::string& value : emitter.apply(*hero.regions[0], arguments)) {
      writes.push_back({static_cast<int>(writes.size()), offset, std::move(value), is_kept});
    }
    return writes;
  }

  std::vector<Write> writes_of(Emitter& emitter, int64_t turn, const Index& offset) const {
    if (kernel_.op == Op::kCopy) {
      return {{0, offset, arrays_.read(emitter.block(), array_of_(kernel_.operands[0]), offset)}};
    }
    if (totals_) {
      totals_->finish(emitter, totals_->variables(turn));
      totals_->bind(emitter, totals_->variables(turn), offset);
    } else if (!step_.heroes.empty()) {
      return step_.heroes[0]->op == Op::kScatterRows ? scatter(emitter, offset)
                                                     : std::vector{update_slice(emitter, offset)};
    }
    std::vector<Write> writes;
    for (Value result : kernel_.regions[0]->returned()) {
      writes.push_back({static_cast<int>(writes.size()), offset, emitter.element(result, offset)});
    }
    return writes;
  }

  // All is read before anything is written, since a result may take an operand's place.
  std::string finish_tasks() const {
    Emitter emitter = new_emitter();
    CodeBlock& block = emitter.block();
    std::vector<Write> writes;
    const std::vector<Task> own = tasks(block);
    for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) {
      const std::string is_writer = both(own[turn].is_own, block.is_below(lane(block), 1));
      for (Write& write : writes_of(emitter, turn, own[turn].number)) {
        if (kernel_.shapes[write.result].elements() > 1) write.condition = both(write.condition, is_writer);
        writes.push_back(std::move(write));
      }
    }
    for (const Write& write : writes) {
      arrays_.write(block, array_of_(kernel_.result(write.result)), write.offset, write.value, write.condition,
                    write.pattern);
    }
    return in_braces(block);
  }

  const LoopStep& step_;
  const Instruction& kernel_;
  const StepLayout& layout_;
  const int group_size_;
  LoopArrays& arrays_;
  const std::function<LoopArray&(Value)>& array_of_;
  std::optional<Totals> totals_;
};

}  // namespace

StepText write_step(const LoopStep& step, const StepLayout& layout, int group_size, std::string_view name,
                    LoopArrays& arrays, const std::function<LoopArray&(Value)>& array_of) {
  return StepWriter(step, layout, group_size, name, arrays, array_of).write();
}

}  // namespace pumice
