#include "compiler/loop_kernel/loop_kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/maths_library.h"
#include "compiler/loop_kernel/barriers.h"
#include "compiler/loop_kernel/step_writer.h"

namespace pumice {
namespace {

// LaunchThunk::work counts the steps of a compute unit that is full, and one thread is far slower.
constexpr int64_t kWorkPerThreadStep = 64;

// Loops that can stop are numbered from 1, outer ones first. The kernel's variable `skipping` is 0 while it works. It
// is a loop's number on the way to resuming there, and that plus kStopped on the way out.
constexpr int kStopped = 1 << 30;

std::string under(std::string_view condition, std::string_view statements) {
  return statements.empty() ? "" : fmt::format("if ({}) {{\n{}}}\n", condition, statements);
}

class LoopWriter {
 public:
  LoopWriter(const Stretch& stretch, const BufferAssignment& buffers, const DeviceInfo& device)
      : stretch_(stretch),
        sizing_(stretch.sizing),
        buffers_(buffers),
        device_(device),
        arrays_(sizing_.group_size, device) {}

  std::optional<LoopKernel> write(std::string name) && {
    write_all();
    if (draft_.shared_bytes > device_.shared_bytes) return std::nullopt;
    for (Value input : stretch_.inputs) array_of(input).is_input = true;
    for (Value output : stretch_.outputs) array_of(output).is_output = true;
    arrays_.settle(device_.shared_bytes - draft_.shared_bytes);
    if (sizing_.group_size > 1) barriers_ = place_barriers(stretch_.instructions, draft_.touches);

    draft_ = {};
    std::string text = kernel_text();
    text = maths_functions_for(text) + text;
    const LaunchThunk launch{.groups = 1,
                             .arguments = arrays_.arguments(),
                             .parameters = {static_cast<uint32_t>(sizing_.budget)},
                             .work = sizing_.launch_cost * kWorkPerThreadStep};
    return LoopKernel{
        {std::move(name), sizing_.group_size, std::move(text)}, launch, sizing_.launches, pause_bytes_, draft_.tallied};
  }

 private:
  // What one writing of the loop leaves besides its text.
  struct Draft {
    StepTouches touches;
    std::vector<const Computation*> tallied;
    std::string shared_declarations;
    int64_t shared_bytes = 0;
    int names = 0;
    int stopping_loops = 0;
  };

  LoopArray& array_of(Value value) { return arrays_.at(buffers_.slices.at(value), value.shape()); }

  std::string kernel_text() {
    std::string start = arrays_.move_state(true), end = arrays_.move_state(false);
    if (!sizing_.charges.empty()) add_pauses(start, end);
    const std::string rounds = write_all();
    for (size_t k = 0; k < draft_.tallied.size(); ++k) {
      start += fmt::format("uint tally{} = 0u;\n", k);
      end += fmt::format(
          "if (thread == 0u) {{\n  uvec2 sum = load64({1}, {0}u);\n"
          "  store64({1}, {0}u, uvec2(sum.x + tally{0}, sum.y + uint(sum.x + tally{0} < sum.x)));\n}}\n",
          k, arrays_.address(kTalliesToCome, Access::kReadWrite));
    }
    const std::string_view barrier = sizing_.group_size > 1 ? "group_memory_barrier();\n" : "";
    return fmt::format(
        "#define Offset uint\n#define SIMD_KERNEL {:d}\n{}{}{}\nKERNEL_ENTRY {{\nuint thread = "
        "THREAD_INDEX;\n{}{}{}{}{}{}{}}}\n",
        arrays_.is_simd(), shares_through_memory() ? "#define ALL_ACCESSES_COHERENT\n" : "",
        arrays_.shared_declarations(), draft_.shared_declarations, arrays_.is_simd() ? "start_lanes();\n" : "",
        arrays_.local_declarations(), start, barrier, rounds, barrier, end);
  }

  void add_pauses(std::string& start, std::string& end) {
    const std::string area = arrays_.address(kPauseAreaToCome, Access::kReadWrite);
    static_assert(kResumesParameter == 1);
    start = fmt::format(
        "int budget = int(PARAMETERS.x);\nuint skipping = 0u;\n"
        "if (PARAMETERS.y == 0u) {{\n{}}} else {{\nskipping = load32({}, 1u);\n{}}}\n",
        start, area, arrays_.move_all(true, area, pause_bytes_));
    end = fmt::format(
        "if (skipping == 0u) {{\n{}}} else {{\n{}}}\n"
        "if (thread == 0u) store64({}, 0u, uvec2(uint(skipping != 0u), skipping % {}u));\n",
        end, arrays_.move_all(false, area, pause_bytes_), area, kStopped);
  }

  // A temporary may lie where the state is stored at the end.
  bool shares_through_memory() const {
    const auto is_stored_temporary = [](const LoopArray& array) {
      return array.is_written && !array.is_output && array.home == LoopArray::Home::kMemory;
    };
    return barriers_.order_memory ||
           (sizing_.group_size > 1 && std::ranges::any_of(arrays_.all(), is_stored_temporary));
  }

  // A scalar is in registers or is never written, so it waits for no barrier. But its memory may be reused after
  // `control` has read it.
  std::string read_scalar(const Instruction& control, Value value, std::string_view variable,
                          std::string_view format = "{}") {
    CodeBlock block;
    const std::string element = arrays_.read(block, array_of(value), {});
    block.statement(fmt::format("{} = {};", variable, fmt::format(fmt::runtime(format), element)));
    draft_.touches[&control] = arrays_.take_touches();
    return in_braces(block);
  }

  // Whether the loop to resume is among those that have been written since there were `known`.
  std::string resumes_since(int known) const {
    return fmt::format("skipping - {}u < {}u", known + 1, draft_.stopping_loops - known);
  }

  bool can_stop_inside(const Instruction& control) const {
    return std::ranges::any_of(control.regions, [&](const auto& region) {
      return std::ranges::any_of(region->instructions, [&](const auto& each) { return can_stop(*each); });
    });
  }

  bool can_stop(const Instruction& instruction) const {
    return sizing_.charges.contains(&instruction) || (instruction.op == Op::kCase && can_stop_inside(instruction));
  }

  std::string write_loop(const Instruction& loop) {
    const bool stops = can_stop(loop), skips = can_stop_inside(loop);
    const int known = draft_.stopping_loops;
    draft_.stopping_loops += stops;
    const int name = draft_.names++;
    const std::string runs = fmt::format("runs{}", name), wanted = stops ? fmt::format("wanted{}", name) : runs;

    const std::string condition = write_region(*loop.regions[0], skips);
    std::string test = read_scalar(loop, loop.regions[0]->returned()[0], wanted);
    std::string entry =
        &loop == stretch_.instructions[0] && loop.as<WhileAttrs>().trip_count ? "" : tally(*loop.regions[1]);
    if (stops) {
      // A launch that resumes starts with the condition. Where that is long, it could spend each budget for ever.
      test += fmt::format("{} = {}{};\n", runs, wanted, skips ? "" : " && budget > 0");
      entry += fmt::format("budget -= {};\n", sizing_.charges.at(&loop));
    }
    std::string body = write_region(*loop.regions[1], skips);
    if (skips) {
      test = under("skipping == 0u", test + under(runs, entry)) +
             fmt::format("{0} = {0} && skipping < {1}u;\n", runs, kStopped);
      body += fmt::format("{} = skipping == 0u && budget > 0;\n", runs);
    } else {
      body = entry + body;
    }
    const std::string rounds = fmt::format("bool {0} = true;\nNO_UNROLL do {{\n{1}{2}{3}}} while ({0});\n", runs,
                                           condition, test, under(runs, body));
    if (!stops) return rounds;
    return under("skipping == 0u || " + resumes_since(known),
                 fmt::format("if (skipping == {0}u) skipping = 0u;\nbool {1} = true;\n{2}"
                             "if (skipping == 0u && {1}) skipping = {3}u;\n",
                             known + 1, wanted, rounds, known + 1 + kStopped));
  }

  std::string write_conditional(const Instruction& conditional) {
    const bool skips = can_stop_inside(conditional);
    const std::string branch = fmt::format("branch{}", draft_.names++);
    const Value selector = conditional.operands[0];
    const size_t last = conditional.regions.size() - 1;
    const std::string choice =
        read_scalar(conditional, selector, branch,
                    selector.dtype() == DType::kBool ? "{} ? 0u : 1u" : fmt::format("min(uint({{}}), {}u)", last));
    std::string text =
        fmt::format("uint {} = {}u;\n{}", branch, last + 1, skips ? under("skipping == 0u", choice) : choice);
    for (size_t number = 0; number <= last; ++number) {
      const int known = draft_.stopping_loops;
      const std::string is_chosen = fmt::format("{} == {}u", branch, number);
      text += under(is_chosen, tally(*conditional.regions[number]));
      const std::string statements = write_region(*conditional.regions[number], skips);
      text += under(skips ? fmt::format("{} || {}", is_chosen, resumes_since(known)) : is_chosen, statements);
    }
    return text;
  }

  std::string tally(const Computation& computation) {
    draft_.tallied.push_back(&computation);
    return fmt::format("++tally{};\n", draft_.tallied.size() - 1);
  }

  std::string write_region(const Computation& computation, bool skips) {
    std::string text, straight;
    const auto end_straight_part = [&] {
      text += skips ? under("skipping == 0u", straight) : straight;
      straight.clear();
    };
    for (const auto& instruction : computation.instructions) {
      if (can_stop(*instruction)) end_straight_part();
      (can_stop(*instruction) ? text : straight) += write_instruction(*instruction);
    }
    end_straight_part();
    return text;
  }

  std::string write_all() {
    std::string text;
    for (const Instruction* instruction : stretch_.instructions) text += write_instruction(*instruction);
    return text;
  }

  std::string write_instruction(const Instruction& instruction) {
    if (instruction.op == Op::kWhile) return write_loop(instruction);
    if (instruction.op == Op::kCase) return write_conditional(instruction);
    return does_no_work(instruction) ? "" : write_kernel(instruction);
  }

  std::string write_kernel(const Instruction& kernel) {
    const LoopStep& step = sizing_.steps.at(&kernel);
    const StepText written = write_step(step, {step, sizing_.group_size, device_}, sizing_.group_size,
                                        fmt::format("total{}", draft_.names++), arrays_,
                                        [this](Value value) -> LoopArray& { return array_of(value); });
    draft_.touches[&kernel] = arrays_.take_touches();
    draft_.shared_declarations += written.shared_declarations;
    draft_.shared_bytes += written.shared_bytes;
    if (!barriers_.before.contains(&kernel)) return written.statements;
    return (barriers_.order_memory ? "group_memory_barrier();\n" : "group_barrier();\n") + written.statements;
  }

  const Stretch& stretch_;
  const LoopSizing& sizing_;
  const BufferAssignment& buffers_;
  const DeviceInfo& device_;
  LoopArrays arrays_;
  LoopBarriers barriers_;
  Draft draft_;
  int64_t pause_bytes_ = 0;
};

}  // namespace

std::optional<LoopKernel> emit_loop_kernel(const Instruction& loop, const BufferAssignment& buffers,
                                           const DeviceInfo& device) {
  std::optional<LoopSizing> sizing = size_loop_kernel(loop, device);
  if (!sizing) return std::nullopt;
  return LoopWriter({{&loop}, loop.results(), loop.results(), std::move(*sizing)}, buffers, device).write("while");
}

std::optional<LoopKernel> emit_stretch(const Stretch& stretch, const BufferAssignment& buffers,
                                       const DeviceInfo& device) {
  return LoopWriter(stretch, buffers, device).write("stretch");
}

}  // namespace pumice
