#include "compiler/loop_kernel/loop_kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/codegen/maths_library.h"
#include "compiler/loop_kernel/sizing.h"
#include "compiler/loop_kernel/step_writer.h"

namespace pumice {
namespace {

// LaunchThunk::work counts the steps of a compute unit that is full, and one thread is far slower.
constexpr int64_t kWorkPerThreadStep = 64;
constexpr Slice kTalliesToCome{.allocation = -1};

class LoopWriter {
 public:
  LoopWriter(const Instruction& loop, const LoopSizing& sizing, const BufferAssignment& buffers,
             const DeviceInfo& device)
      : loop_(loop), sizing_(sizing), buffers_(buffers), device_(device), arrays_(sizing.group_size, device) {}

  std::optional<LoopKernel> write() && {
    write_loop(loop_);
    if (shared_bytes_ > device_.shared_bytes) return std::nullopt;
    for (Value state : loop_.results()) {
      if (state.shape().bytes() > 0) array_of(state).is_state = true;
    }
    if (!is_counted()) array_of(loop_.regions[0]->returned()[0]).is_state = true;
    arrays_.settle(device_.shared_bytes - shared_bytes_);
    if (sizing_.group_size > 1) place_barriers(loop_, {});
    if (!tallied_.empty()) arrays_.address(kTalliesToCome, Access::kReadWrite);

    std::string text = kernel_text();
    text = maths_functions_for(text) + text;
    const LaunchThunk launch{.groups = 1,
                             .arguments = arrays_.arguments(),
                             .parameters = {static_cast<uint32_t>(sizing_.rounds)},
                             .work = sizing_.rounds * sizing_.round_cost * kWorkPerThreadStep};
    return LoopKernel{{"while", sizing_.group_size, std::move(text)}, launch, sizing_.rounds, std::move(tallied_)};
  }

 private:
  using Touches = std::set<ArrayTouch>;

  bool is_counted() const { return loop_.as<WhileAttrs>().trip_count.has_value(); }
  LoopArray& array_of(Value value) { return arrays_.at(buffers_.slices.at(value), value.shape()); }

  std::string kernel_text() {
    shared_declarations_.clear();
    tallied_.clear();
    names_ = 0;
    const std::string_view barrier = sizing_.group_size > 1 ? "group_memory_barrier();\n" : "";
    std::string body = arrays_.load_state();
    body.append(barrier).append(write_loop(loop_)).append(barrier).append(arrays_.store_state());
    std::string tallies;
    for (size_t k = 0; k < tallied_.size(); ++k) {
      tallies += fmt::format("uint tally{} = 0u;\n", k);
      body += fmt::format(
          "if (thread == 0u) {{\n  uvec2 sum = load64(b0, {0}u);\n"
          "  store64(b0, {0}u, uvec2(sum.x + tally{0}, sum.y + uint(sum.x + tally{0} < sum.x)));\n}}\n",
          k);
    }
    return fmt::format("#define Offset uint\n{}{}{}\nKERNEL_ENTRY {{\nuint thread = THREAD_INDEX;\n{}{}{}}}\n",
                       shares_through_memory() ? "#define ALL_ACCESSES_COHERENT\n" : "", arrays_.shared_declarations(),
                       shared_declarations_, arrays_.local_declarations(), tallies, body);
  }

  // A temporary may lie where the state is stored at the end.
  bool shares_through_memory() const {
    const auto is_stored_temporary = [](const LoopArray& array) {
      return array.is_written && !array.is_state && array.home == LoopArray::Home::kMemory;
    };
    return has_memory_barriers_ || (sizing_.group_size > 1 && std::ranges::any_of(arrays_.all(), is_stored_temporary));
  }

  std::string read_scalar(Value value, std::string_view variable, std::string_view format) {
    CodeBlock block;
    const std::string element = arrays_.read(block, array_of(value), {});
    block.statement(fmt::format("{} = {};", variable, fmt::format(fmt::runtime(format), element)));
    arrays_.take_touches();  // A scalar is in registers, or is never written.
    return in_braces(block);
  }

  std::string write_loop(const Instruction& loop) {
    const std::string goes_on = fmt::format("goes_on{}", names_++);
    const bool is_outermost = &loop == &loop_;
    std::string test = write_region(*loop.regions[0]);
    test += read_scalar(loop.regions[0]->returned()[0], goes_on, is_outermost ? "{} && budget > 0u" : "{}");
    std::string body = is_outermost ? "--budget;\n" : "";
    if (!is_outermost || !is_counted()) body += tally(*loop.regions[1]);
    body += write_region(*loop.regions[1]);
    return fmt::format("{0}bool {1} = true;\nNO_UNROLL do {{\n{2}if ({1}) {{\n{3}}}\n}} while ({1});\n",
                       is_outermost ? "uint budget = PARAMETERS.x;\n" : "", goes_on, test, body);
  }

  std::string write_conditional(const Instruction& conditional) {
    const std::string branch = fmt::format("branch{}", names_++);
    const Value selector = conditional.operands[0];
    const size_t last = conditional.regions.size() - 1;
    std::string text = fmt::format("uint {} = 0u;\n", branch);
    text += read_scalar(selector, branch,
                        selector.dtype() == DType::kBool ? "{} ? 0u : 1u" : fmt::format("min(uint({{}}), {}u)", last));
    for (size_t number = 0; number <= last; ++number) {
      text += fmt::format("if ({} == {}u) {{\n{}", branch, number, tally(*conditional.regions[number]));
      text += write_region(*conditional.regions[number]) + "}\n";
    }
    return text;
  }

  std::string tally(const Computation& computation) {
    tallied_.push_back(&computation);
    return fmt::format("++tally{};\n", tallied_.size() - 1);
  }

  std::string write_region(const Computation& computation) {
    std::string text;
    for (const auto& instruction : computation.instructions) {
      if (instruction->op == Op::kWhile) text += write_loop(*instruction);
      if (instruction->op == Op::kCase) text += write_conditional(*instruction);
      const auto step = sizing_.steps.find(instruction.get());
      if (step == sizing_.steps.end()) continue;
      const StepText written = write_step(step->second, {step->second, sizing_.group_size, device_}, sizing_.group_size,
                                          fmt::format("parts{}", names_++), arrays_,
                                          [this](Value value) -> LoopArray& { return array_of(value); });
      touches_[instruction.get()] = arrays_.take_touches();
      shared_declarations_ += written.shared_declarations;
      shared_bytes_ += written.shared_bytes;
      if (after_barrier_.contains(instruction.get())) {
        text += has_memory_barriers_ ? "group_memory_barrier();\n" : "group_barrier();\n";
      }
      text += written.statements;
    }
    return text;
  }

  // Takes what may have been touched since the last barrier, and gives the same for afterwards.
  Touches place_barriers(const Computation& computation, Touches open) {
    for (const auto& instruction : computation.instructions) {
      if (op_class(instruction->op) == OpClass::kControl) open = place_barriers(*instruction, open);
      const auto touches = touches_.find(instruction.get());
      if (touches == touches_.end()) continue;
      const Touches next(touches->second.begin(), touches->second.end());
      for (const ArrayTouch& touch : next) {
        if (std::ranges::any_of(open, [&](const ArrayTouch& earlier) { return conflict(earlier, touch); })) {
          after_barrier_.insert(instruction.get());
        }
        // A barrier for another array's sake may part two such touches, and must then order them too.
        if (touch.array->home != LoopArray::Home::kMemory || !in_memory_.insert(touch).second) continue;
        has_memory_barriers_ |=
            std::ranges::any_of(in_memory_, [&](const auto& other) { return conflict(other, touch); });
      }
      if (after_barrier_.contains(instruction.get())) open.clear();
      open.insert(next.begin(), next.end());
    }
    return open;
  }

  Touches place_barriers(const Instruction& control, const Touches& before) {
    Touches after;
    if (control.op == Op::kCase) {
      for (const auto& branch : control.regions) after.merge(place_barriers(*branch, before));
      return after;
    }
    // A branch may skip a round's barriers, so what is open can grow for several rounds.
    for (Touches at_test = before;;) {
      after = place_barriers(*control.regions[0], at_test);
      const size_t known = at_test.size();
      at_test.merge(place_barriers(*control.regions[1], after));
      if (at_test.size() == known) return after;
    }
  }

  const Instruction& loop_;
  const LoopSizing& sizing_;
  const BufferAssignment& buffers_;
  const DeviceInfo& device_;
  LoopArrays arrays_;
  std::unordered_map<const Instruction*, std::vector<ArrayTouch>> touches_;
  std::set<const Instruction*> after_barrier_;
  Touches in_memory_;
  bool has_memory_barriers_ = false;
  std::vector<const Computation*> tallied_;
  std::string shared_declarations_;
  int64_t shared_bytes_ = 0;
  int names_ = 0;
};

}  // namespace

std::optional<LoopKernel> emit_loop_kernel(const Instruction& loop, const BufferAssignment& buffers,
                                           const DeviceInfo& device) {
  const std::optional<LoopSizing> sizing = size_loop_kernel(loop, device);
  return sizing ? LoopWriter(loop, *sizing, buffers, device).write() : std::nullopt;
}

}  // namespace pumice
