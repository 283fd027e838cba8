#include "compiler/codegen/totals.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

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
  const std::vector<Index> digits = emitter.algebra().unflatten(task, dot.shape().dims);
  size_t next_digit = attrs.lhs_batch.size();
  const auto factor = [&](Value operand, const Dims& batch, const Dims& contracting) {
    std::vector<Index> position(operand.dims().size());
    for (size_t k = 0; k < batch.size(); ++k) position[batch[k]] = digits[k];
    for (int64_t d : other_dims(operand.shape().rank(), concat(batch, contracting))) position[d] = digits[next_digit++];
    spread(emitter.algebra(), term, operand.dims(), contracting, position);
    const std::string element = emitter.element(operand, emitter.algebra().flatten(position, operand.dims()));
    return emitter.convert(operand.dtype(), fields_[0].dtype, element);
  };
  return {factor(dot.operands[0], attrs.lhs_batch, attrs.lhs_contracting),
          factor(dot.operands[1], attrs.rhs_batch, attrs.rhs_contracting)};
}

Variables Totals::reduced_elements(Emitter& emitter, const Index& task, const Index& term) const {
  const Dims& dims = heroes_[0]->operands[0].dims();
  const Dims kept = other_dims(std::ssize(dims), heroes_[0]->dims_attr());
  std::vector<Index> position(dims.size());
  spread(emitter.algebra(), task, dims, kept, position);
  spread(emitter.algebra(), term, dims, other_dims(std::ssize(dims), kept), position);
  Variables elements;
  for (const Field& field : fields_) {
    const Value input = field.result.def->operands[field.result.index];
    const std::string element = emitter.element(input, emitter.algebra().flatten(position, dims));
    elements.push_back(emitter.convert(input.dtype(), field.dtype, element));
  }
  return elements;
}

void Totals::take_terms(Emitter& emitter, const Variables& totals, const Index& task, const std::vector<Index>& terms,
                        std::string_view condition, std::string_view is_first) const {
  Variables part = is_product() ? totals : reduced_elements(emitter, task, terms[0]);
  for (size_t k = is_product() ? 0 : 1; k < terms.size(); ++k) {
    if (is_product()) {
      const Variables pair = factors(emitter, task, terms[k]);
      part = {add_product(emitter.block(), part[0], pair[0], pair[1])};
    } else {
      part = combine(emitter, part, reduced_elements(emitter, task, terms[k]));
    }
  }
  if (is_product() || is_first == "true") return assign(emitter.block(), totals, part, condition);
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
