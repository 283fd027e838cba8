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
      text += take_terms();
      text += join(team);
    }
    text += finish_tasks();
    const bool loops = layout_.turns > layout_.unrolled_turns;
    written.statements = loops ? counted_loop("turn", layout_.turns, text) : fmt::format("{{\n{}}}\n", text);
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

  Index wanted_task(CodeBlock& block, int64_t turn) const {
    const Index number =
        layout_.turns > layout_.unrolled_turns ? LoopArrays::turn(block, layout_.turns) : Index{.constant = turn};
    return block.algebra().divide(arrays_.thread(block), layout_.lanes) + number * (group_size_ / layout_.lanes);
  }

  // Spare threads repeat the last.
  Index task(CodeBlock& block, int64_t turn) const {
    return step_.tasks == 1 ? Index{} : block.algebra().confine(wanted_task(block, turn), step_.tasks);
  }

  std::string take_terms() const {
    Emitter emitter = new_emitter();
    CodeBlock& block = emitter.block();
    for (int64_t k = 0; k < (layout_.unrolls_passes ? layout_.passes : 1); ++k) {
      const Index pass =
          layout_.unrolls_passes ? Index{.constant = k} : block.algebra().variable("pass", layout_.passes);
      const Index wanted = lane(block) + pass * layout_.lanes;
      const std::string_view is_first = !layout_.unrolls_passes ? "pass == 0u" : k == 0 ? "true" : "false";
      for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) {
        const Index result = task(block, turn), term = block.algebra().confine(wanted, step_.depth);
        totals_->take_terms(emitter, totals_->variables(turn), result, {term}, block.is_below(wanted, step_.depth),
                            is_first);
      }
    }
    return layout_.unrolls_passes ? in_braces(block) : counted_loop("pass", layout_.passes, block.finish());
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
    if (std::ranges::equal(sizes, dims, is_whole_or_one)) write.pattern = concat(dims, sizes);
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

  std::vector<Write> writes_of(Emitter& emitter, int64_t turn) const {
    const Index offset = task(emitter.block(), turn);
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
    for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) {
      const std::string is_writer =
          both(block.is_below(wanted_task(block, turn), step_.tasks), block.is_below(lane(block), 1));
      for (Write& write : writes_of(emitter, turn)) {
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
