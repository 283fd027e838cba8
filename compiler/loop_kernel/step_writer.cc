#include "compiler/loop_kernel/step_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/emitter.h"
#include "compiler/codegen/matmul_problem.h"
#include "compiler/codegen/registers.h"

namespace pumice {
namespace {

// Gives the listed dimensions of `position` the digits of `index`.
void spread(IndexAlgebra& algebra, const Index& index, const Dims& dims, const Dims& listed,
            std::vector<Index>& position) {
  const std::vector<Index> digits = algebra.unflatten(index, pick(dims, listed));
  for (size_t k = 0; k < digits.size(); ++k) position[listed[k]] = digits[k];
}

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
        name_(name),
        arrays_(arrays),
        array_of_(array_of) {
    if (step.depth == 0) return;
    for (const Instruction* hero : step.heroes) {
      for (Value result : hero->results()) {
        fields_.push_back({result, hero->op == Op::kReduce ? result.dtype() : accumulator_of(*hero)});
      }
    }
  }

  StepText write() && {
    std::string text;
    if (step_.depth > 0) text = declare_totals() + take_terms() + join_lanes() + join_subgroups();
    text += finish_tasks();
    const bool loops = layout_.turns > layout_.unrolled_turns;
    result_.statements = loops ? counted_loop("turn", layout_.turns, text) : fmt::format("{{\n{}}}\n", text);
    return std::move(result_);
  }

 private:
  // One array of a reduction, or a product's sum.
  struct Field {
    Value result;
    DType dtype;
  };
  struct Write {
    int result;
    Index offset;
    std::string value, condition;
    std::optional<Dims> pattern;
  };
  using Names = std::vector<std::string>;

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

  // Empty where it always holds.
  static std::string is_below(CodeBlock& block, const Index& index, int64_t limit) {
    return block.algebra().highest(index) < limit ? "" : fmt::format("{} < {}u", block.text(index), limit);
  }

  Names totals(int64_t turn) const {
    Names names;
    for (size_t k = 0; k < fields_.size(); ++k) names.push_back(fmt::format("total{}_{}", turn, k));
    return names;
  }

  std::string declare_totals() const {
    std::string text;
    for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) {
      for (size_t k = 0; k < fields_.size(); ++k) {
        text += fmt::format("{} {} = {};\n", register_type(fields_[k].dtype), totals(turn)[k],
                            scalar_literal(Literal::from_bits(fields_[k].dtype, 0)));
      }
    }
    return text;
  }

  void assign(CodeBlock& block, const Names& variables, Names values, const std::string& condition = "") const {
    for (size_t k = 0; k < fields_.size(); ++k) values[k] = block.declare(register_type(fields_[k].dtype), values[k]);
    for (size_t k = 0; k < fields_.size(); ++k) {
      const std::string statement = fmt::format("{} = {};", variables[k], values[k]);
      block.statement(condition.empty() ? statement : fmt::format("if ({}) {}", condition, statement));
    }
  }

  bool is_product() const { return step_.heroes[0]->op == Op::kDotGeneral; }

  // a + b * c, where integers wrap around.
  std::string add_product(CodeBlock& block, const std::string& a, const std::string& b, const std::string& c) const {
    const DType dtype = fields_[0].dtype;
    const std::string_view type = register_type(dtype);
    if (is_float(dtype)) {
      return block.declare(type, c.empty() ? fmt::format("{} + {}", a, b) : fmt::format("fma({}, {}, {})", b, c, a));
    }
    return block.declare(type, fmt::format("{0}({1}({2}) + {1}({3}) * {1}({4}))", type,
                                           register_type(unsigned_type(bit_width(dtype))), a, b, c.empty() ? "1u" : c));
  }

  Names combine(Emitter& emitter, const Names& a, const Names& b) const {
    if (is_product()) return {add_product(emitter.block(), a[0], b[0], "")};
    Names combined;
    for (const Instruction* hero : step_.heroes) {
      Names arguments;
      for (const Names* side : {&a, &b}) {
        std::copy_n(side->begin() + std::ssize(combined), hero->shapes.size(), std::back_inserter(arguments));
      }
      std::ranges::move(emitter.apply(*hero->regions[0], arguments), std::back_inserter(combined));
    }
    return combined;
  }

  Names factors(Emitter& emitter, const Index& task, const Index& term) const {
    const Instruction& dot = *step_.heroes[0];
    const auto& attrs = dot.as<DotAttrs>();
    const std::vector<Index> digits = emitter.algebra().unflatten(task, dot.shape().dims);
    size_t next_digit = attrs.lhs_batch.size();
    const auto factor = [&](Value operand, const Dims& batch, const Dims& contracting) {
      std::vector<Index> position(operand.dims().size());
      for (size_t k = 0; k < batch.size(); ++k) position[batch[k]] = digits[k];
      for (int64_t d : other_dims(operand.shape().rank(), concat(batch, contracting)))
        position[d] = digits[next_digit++];
      spread(emitter.algebra(), term, operand.dims(), contracting, position);
      const std::string element = emitter.element(operand, emitter.algebra().flatten(position, operand.dims()));
      return emitter.convert(operand.dtype(), fields_[0].dtype, element);
    };
    return {factor(dot.operands[0], attrs.lhs_batch, attrs.lhs_contracting),
            factor(dot.operands[1], attrs.rhs_batch, attrs.rhs_contracting)};
  }

  Names reduced_elements(Emitter& emitter, const Index& task, const Index& term) const {
    const Dims& dims = step_.heroes[0]->operands[0].dims();
    const Dims kept = other_dims(std::ssize(dims), step_.heroes[0]->dims_attr());
    std::vector<Index> position(dims.size());
    spread(emitter.algebra(), task, dims, kept, position);
    spread(emitter.algebra(), term, dims, other_dims(std::ssize(dims), kept), position);
    Names elements;
    for (const Field& field : fields_) {
      const Value input = field.result.def->operands[field.result.index];
      const std::string element = emitter.element(input, emitter.algebra().flatten(position, dims));
      elements.push_back(emitter.convert(input.dtype(), field.dtype, element));
    }
    return elements;
  }

  // No lane is without a first term, which a reduction starts from: it uses its initial value only once.
  void take_term(Emitter& emitter, int64_t turn, const Index& pass) const {
    CodeBlock& block = emitter.block();
    const Index wanted = lane(block) + pass * layout_.lanes;
    const Index term = block.algebra().confine(wanted, step_.depth);
    const std::string exists = is_below(block, wanted, step_.depth);
    const Names sums = totals(turn);
    if (is_product()) {
      const Names pair = factors(emitter, task(block, turn), term);
      return assign(block, sums, {add_product(block, sums[0], pair[0], pair[1])}, exists);
    }
    const Names elements = reduced_elements(emitter, task(block, turn), term);
    if (pass != Index{}) assign(block, sums, combine(emitter, sums, elements), exists);
    if (pass == Index{} || !pass.is_constant()) assign(block, sums, elements, pass.is_constant() ? "" : "pass == 0u");
  }

  std::string take_terms() const {
    Emitter emitter = new_emitter();
    for (int64_t k = 0; k < (layout_.unrolls_passes ? layout_.passes : 1); ++k) {
      const Index pass =
          layout_.unrolls_passes ? Index{.constant = k} : emitter.algebra().variable("pass", layout_.passes);
      for (int64_t turn = 0; turn < layout_.unrolled_turns; ++turn) take_term(emitter, turn, pass);
    }
    if (layout_.unrolls_passes) return in_braces(emitter.block());
    return counted_loop("pass", layout_.passes, emitter.block().finish());
  }

  // A team of several lanes has one turn.
  std::string join_lanes() const {
    if (layout_.shuffle_lanes == 1) return "";
    Emitter emitter = new_emitter();
    Names own = totals(0);
    const auto from_lane = [&](std::string_view operation, const std::string& lane) {
      Names others;
      for (size_t k = 0; k < own.size(); ++k)
        others.push_back(emitter.block().shuffle(fields_[k].dtype, own[k], operation, lane));
      return others;
    };
    for (int mask = 1; mask < layout_.shuffle_lanes; mask *= 2) {
      own = combine(emitter, own, from_lane("subgroup_shuffle_xor", fmt::format("{}u", mask)));
    }
    // Lanes could differ in the bits of a NaN, and the copies of a scalar may not.
    const auto is_exact = [](const Field& field) { return is_integer(field.dtype) || field.dtype == DType::kBool; };
    if (step_.tasks == 1 && !std::ranges::all_of(fields_, is_exact)) own = from_lane("subgroup_shuffle", "0u");
    assign(emitter.block(), totals(0), own);
    return in_braces(emitter.block());
  }

  std::string join_subgroups() {
    const int leaders = layout_.lanes / layout_.shuffle_lanes;
    if (leaders == 1) return "";
    const auto places = [&](const std::string& index) {
      Names names;
      for (size_t k = 0; k < fields_.size(); ++k) names.push_back(fmt::format("{}_{}[{}]", name_, k, index));
      return names;
    };
    const int count = group_size_ / layout_.shuffle_lanes;
    for (size_t k = 0; k < fields_.size(); ++k) {
      result_.shared_declarations +=
          fmt::format("SHARED {} {};\n", register_type(fields_[k].dtype), places(std::to_string(count))[k]);
      result_.shared_bytes += round_up(int64_t{count} * std::max(byte_width(fields_[k].dtype), 4), 16);
    }
    Emitter emitter = new_emitter();
    CodeBlock& block = emitter.block();
    assign(block, places(fmt::format("thread / {}u", layout_.shuffle_lanes)), totals(0),
           fmt::format("thread % {}u == 0u", layout_.shuffle_lanes));
    block.statement("group_barrier();");
    for (int leader = 0; leader < leaders; ++leader) {
      Names parts = places(fmt::format("thread / {}u * {}u + {}u", layout_.lanes, leaders, leader));
      for (size_t k = 0; k < parts.size(); ++k) parts[k] = block.declare(register_type(fields_[k].dtype), parts[k]);
      assign(block, totals(0), leader == 0 ? parts : combine(emitter, totals(0), parts));
    }
    block.statement("group_barrier();");
    return in_braces(block);
  }

  void bind_totals(Emitter& emitter, int64_t turn, const Index& task) const {
    Names sums = totals(turn);
    if (!is_product()) {
      Names initials;
      for (const Field& field : fields_) {
        const Instruction& reduce = *field.result.def;
        const Value initial = reduce.operands[reduce.shapes.size() + field.result.index];
        initials.push_back(emitter.convert(initial.dtype(), field.dtype, emitter.element(initial, {})));
      }
      sums = combine(emitter, initials, sums);
    }
    for (size_t k = 0; k < fields_.size(); ++k) {
      emitter.bind(fields_[k].result, task, emitter.convert(fields_[k].dtype, fields_[k].result.dtype(), sums[k]));
    }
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
    Names arguments;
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
    if (step_.depth > 0) {
      bind_totals(emitter, turn, offset);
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
          both(is_below(block, wanted_task(block, turn), step_.tasks), is_below(block, lane(block), 1));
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
  const std::string_view name_;
  LoopArrays& arrays_;
  const std::function<LoopArray&(Value)>& array_of_;
  std::vector<Field> fields_;
  StepText result_;
};

}  // namespace

StepText write_step(const LoopStep& step, const StepLayout& layout, int group_size, std::string_view name,
                    LoopArrays& arrays, const std::function<LoopArray&(Value)>& array_of) {
  return StepWriter(step, layout, group_size, name, arrays, array_of).write();
}

}  // namespace pumice
