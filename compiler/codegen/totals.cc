#include "compiler/codegen/totals.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/matmul_problem.h"
#include "compiler/codegen/registers.h"

namespace pumice {

Totals::Totals(std::vector<const Instruction*> heroes, std::string name)
    : heroes_(std::move(heroes)), name_(std::move(name)) {
  for (const Instruction* hero : heroes_) {
    for (Value result : hero->results()) {
      fields_.push_back({result, hero->op == Op::kReduce ? result.dtype() : accumulator_of(*hero)});
    }
  }
}

Variables Totals::variables(int64_t copy) const {
  Variables names;
  for (size_t k = 0; k < fields_.size(); ++k) names.push_back(fmt::format("{}_{}_{}", name_, copy, k));
  return names;
}

std::string Totals::declare(int64_t copy) const {
  std::string text;
  for (size_t k = 0; k < fields_.size(); ++k) {
    text += fmt::format("{} {} = {};\n", register_type(fields_[k].dtype), variables(copy)[k],
                        scalar_literal(Literal::from_bits(fields_[k].dtype, 0)));
  }
  return text;
}

void Totals::assign(CodeBlock& block, const Variables& variables, Variables values, std::string_view condition) const {
  for (size_t k = 0; k < fields_.size(); ++k) values[k] = block.declare(register_type(fields_[k].dtype), values[k]);
  for (size_t k = 0; k < fields_.size(); ++k) {
    const std::string statement = fmt::format("{} = {};", variables[k], values[k]);
    block.statement(condition.empty() ? statement : fmt::format("if ({}) {}", condition, statement));
  }
}

// a + b * c, where integers wrap around. With no c, a + b.
std::string Totals::add_product(CodeBlock& block, const std::string& a, const std::string& b,
                                const std::string& c) const {
  const DType dtype = fields_[0].dtype;
  const std::string_view type = register_type(dtype);
  if (is_float(dtype)) {
    return block.declare(type, c.empty() ? fmt::format("{} + {}", a, b) : fmt::format("fma({}, {}, {})", b, c, a));
  }
  return block.declare(type, fmt::format("{0}({1}({2}) + {1}({3}) * {1}({4}))", type,
                                         register_type(unsigned_type(bit_width(dtype))), a, b, c.empty() ? "1u" : c));
}

Variables Totals::combine(Emitter& emitter, const Variables& a, const Variables& b) const {
  if (is_product()) return {add_product(emitter.block(), a[0], b[0], "")};
  Variables combined;
  for (const Instruction* hero : heroes_) {
    Variables arguments;
    for (const Variables* side : {&a, &b}) {
      std::copy_n(side->begin() + std::ssize(combined), hero->shapes.size(), std::back_inserter(arguments));
    }
    std::ranges::move(emitter.apply(*hero->regions[0], arguments), std::back_inserter(combined));
  }
  return combined;
}

Variables Totals::factors(Emitter& emitter, const Index& task, const Index& term) const {
  const Instruction& dot = *heroes_[0];
  const auto& attrs = dot.as<DotAttrs>();
  IndexAlgebra& algebra = emitter.algebra();
  const auto free_dims = [](Value operand, const Dims& batch, const Dims& contracting) {
    return other_dims(operand.shape().rank(), concat(batch, contracting));
  };
  const Dims lhs_free = free_dims(dot.operands[0], attrs.lhs_batch, attrs.lhs_contracting);
  const Dims rhs_free = free_dims(dot.operands[1], attrs.rhs_batch, attrs.rhs_contracting);
  const std::vector<Index> digits = algebra.unflatten(task, dot.shape().dims);
  auto next_digit = digits.begin() + std::ssize(attrs.lhs_batch);
  const auto factor = [&](Value operand, const Dims& batch, const Dims& free, const Dims& contracting) {
    std::vector<Index> indices = {term};
    std::vector<Dims> axes = {contracting};
    for (int64_t d : concat(batch, free)) axes.push_back({d});
    indices.insert(indices.end(), digits.begin(), digits.begin() + std::ssize(batch));
    indices.insert(indices.end(), next_digit, next_digit + std::ssize(free));
    next_digit += std::ssize(free);
    const std::string element = emitter.element(operand, algebra.flatten_axes(indices, axes, operand.dims()));
    return emitter.convert(operand.dtype(), fields_[0].dtype, element);
  };
  return {factor(dot.operands[0], attrs.lhs_batch, lhs_free, attrs.lhs_contracting),
          factor(dot.operands[1], attrs.rhs_batch, rhs_free, attrs.rhs_contracting)};
}

Variables Totals::reduced_elements(Emitter& emitter, const Index& task, const Index& term) const {
  const Dims& dims = heroes_[0]->operands[0].dims();
  const Dims kept = other_dims(std::ssize(dims), heroes_[0]->dims_attr());
  const Index offset = emitter.algebra().flatten_axes({task, term}, {kept, other_dims(std::ssize(dims), kept)}, dims);
  Variables elements;
  for (const Field& field : fields_) {
    const Value input = field.result.def->operands[field.result.index];
    const std::string element = emitter.element(input, offset);
    elements.push_back(emitter.convert(input.dtype(), field.dtype, element));
  }
  return elements;
}

// In pairs, so that no step waits for all the others.
Variables Totals::combine_terms(Emitter& emitter, const Index& task, std::span<const Index> terms) const {
  if (terms.size() == 1) return reduced_elements(emitter, task, terms[0]);
  const Variables first_half = combine_terms(emitter, task, terms.first(terms.size() / 2));
  return combine(emitter, first_half, combine_terms(emitter, task, terms.subspan(terms.size() / 2)));
}

void Totals::take_terms(Emitter& emitter, const Variables& totals, const Index& task, const std::vector<Index>& terms,
                        std::string_view condition, std::string_view is_first) const {
  if (is_product()) {
    std::string sum = totals[0];
    for (const Index& term : terms) {
      const Variables pair = factors(emitter, task, term);
      sum = add_product(emitter.block(), sum, pair[0], pair[1]);
    }
    return assign(emitter.block(), totals, {sum}, condition);
  }
  const Variables part = combine_terms(emitter, task, terms);
  if (is_first == "true") return assign(emitter.block(), totals, part, condition);
  assign(emitter.block(), totals, combine(emitter, totals, part), condition);
  if (is_first != "false") assign(emitter.block(), totals, part, is_first);
}

void Totals::join(Emitter& emitter, const Variables& totals, const Team& team) const {
  Variables own = totals;
  const auto from_lane = [&](std::string_view operation, const std::string& lane) {
    Variables others;
    for (size_t k = 0; k < own.size(); ++k) {
      others.push_back(emitter.block().shuffle(fields_[k].dtype, own[k], operation, lane));
    }
    return others;
  };
  for (int mask = 1; mask < team.shuffle_lanes; mask *= 2) {
    own = combine(emitter, own, from_lane("subgroup_shuffle_xor", fmt::format("{}u", mask)));
  }
  // Lanes could differ in the bits of a NaN, and the threads' copies of a scalar may not.
  const auto is_exact = [](const Field& field) { return is_integer(field.dtype) || field.dtype == DType::kBool; };
  if (team.shuffle_lanes > 1 && heroes_[0]->shape().elements() == 1 && !std::ranges::all_of(fields_, is_exact)) {
    own = from_lane("subgroup_shuffle", "0u");
  }
  if (team.shuffle_lanes > 1) assign(emitter.block(), totals, own);
  if (team.lanes > team.shuffle_lanes) join_subgroups(emitter, totals, team);
}

Variables Totals::shared_places(const std::string& index) const {
  Variables names;
  for (size_t k = 0; k < fields_.size(); ++k) names.push_back(fmt::format("{}_parts{}[{}]", name_, k, index));
  return names;
}

void Totals::join_subgroups(Emitter& emitter, const Variables& totals, const Team& team) const {
  const int leaders = team.lanes / team.shuffle_lanes;
  CodeBlock& block = emitter.block();
  assign(block, shared_places(fmt::format("thread / {}u", team.shuffle_lanes)), totals,
         fmt::format("thread % {}u == 0u", team.shuffle_lanes));
  block.statement("group_barrier();");
  for (int leader = 0; leader < leaders; ++leader) {
    Variables parts = shared_places(fmt::format("thread / {}u * {}u + {}u", team.lanes, leaders, leader));
    for (size_t k = 0; k < parts.size(); ++k) parts[k] = block.declare(register_type(fields_[k].dtype), parts[k]);
    assign(block, totals, leader == 0 ? parts : combine(emitter, totals, parts));
  }
}

std::string Totals::shared_declarations(const Team& team) const {
  const Variables arrays = shared_places(std::to_string(team.group_size / team.shuffle_lanes));
  std::string text;
  for (size_t k = 0; team.lanes > team.shuffle_lanes && k < fields_.size(); ++k) {
    text += fmt::format("SHARED {} {};\n", register_type(fields_[k].dtype), arrays[k]);
  }
  return text;
}

int64_t Totals::shared_bytes(const Team& team) const {
  int64_t bytes = 0;
  for (const Field& field : fields_) {
    bytes += round_up(int64_t{team.group_size} / team.shuffle_lanes * std::max(byte_width(field.dtype), 4), 16);
  }
  return team.lanes > team.shuffle_lanes ? bytes : 0;
}

void Totals::finish(Emitter& emitter, const Variables& totals) const {
  if (is_product()) return;
  Variables initials;
  for (const Field& field : fields_) {
    const Instruction& reduce = *field.result.def;
    const Value initial = reduce.operands[reduce.shapes.size() + field.result.index];
    initials.push_back(emitter.convert(initial.dtype(), field.dtype, emitter.element(initial, {})));
  }
  assign(emitter.block(), totals, combine(emitter, initials, totals));
}

void Totals::bind(Emitter& emitter, const Variables& totals, const Index& task) const {
  for (size_t k = 0; k < fields_.size(); ++k) {
    emitter.bind(fields_[k].result, task, emitter.convert(fields_[k].dtype, fields_[k].result.dtype(), totals[k]));
  }
}

}  // namespace pumice
