#include "compiler/partition/propagation.h"

#include <algorithm>

#include "compiler/passes/regions.h"

namespace pumice::partition {
namespace {

// Real programs settle in a few. Stopping early costs speed at worst, and keeps the time linear.
constexpr int kMaxSweeps = 16;

// One constant may serve unrelated users, which must not learn each other's shardings through it.
bool is_unbiased(Value value) { return op_class(value.op()) == OpClass::kSource || splat_of(value); }

bool keeps_elements(Op op) {
  return is_elementwise(op) || op == Op::kReshape || op == Op::kTranspose || op == Op::kMove;
}

}  // namespace

bool is_made_on_demand(const Instruction& instruction) {
  constexpr int kLongestChain = 4;  // Making one makes its operand first, by recursion.
  int chain = 0;
  for (const Instruction* link = &instruction; link->op == Op::kBroadcastInDim; link = link->operands[0].def) {
    if (++chain > kLongestChain) return false;
  }
  return chain > 0 || instruction.op == Op::kIota ||
         (instruction.op == Op::kConstant && instruction.as<Literal>().is_splat());
}

Propagation::Propagation(const Module& module) {
  const Computation& entry = *module.entry;
  const Values parameters = entry.parameters();
  for (size_t k = 0; k < parameters.size(); ++k) {
    numbers_[parameters[k]] = add_variable(parameters[k].shape(), module.parameter_shardings[k]);
  }
  link_computation(entry);
  for (Value returned : entry.returned()) {
    const ShardingRequest& request = module.result_shardings[results_.size()];
    results_.push_back(add_variable(returned.shape(), request));
    link(numbers_.at(returned), results_.back());
  }
  for (size_t k = 0; k < parameters.size(); ++k) {
    const std::optional<int> heir = module.donations[k].result;
    if (!heir || entry.returned()[*heir].dims() != parameters[k].dims()) continue;
    links_.push_back(
        {identity_factors(parameters[k].shape()), {numbers_[parameters[k]], results_[*heir]}, Phase::kOthers});
  }

  for (const Phase phase : {Phase::kKeepsElements, Phase::kOthers, Phase::kBroadcastsForward}) {
    bool changed = true;
    for (int sweep = 0; changed && sweep < kMaxSweeps; ++sweep) {
      changed = false;
      for (const Link& each : links_) changed |= spread(each, phase);
      for (auto each = links_.rbegin(); each != links_.rend(); ++each) changed |= spread(*each, phase);
    }
  }

  for (size_t k = 0; k < parameters.size(); ++k) {
    keep_named_axes(variables_[numbers_[parameters[k]]], module.parameter_shardings[k], module.mesh_axes);
  }
  for (size_t k = 0; k < results_.size(); ++k) {
    keep_named_axes(variables_[results_[k]], module.result_shardings[k], module.mesh_axes);
  }
}

int Propagation::add_variable(const Shape& shape) {
  variables_.push_back({ShardingRequest::any(shape.rank()), shape.dims});
  return static_cast<int>(variables_.size()) - 1;
}

int Propagation::add_variable(const Shape& shape, const ShardingRequest& request) {
  Variable& variable = variables_.emplace_back(Variable{request, shape.dims, true});
  variable.barred.insert(variable.barred.end(), request.manual.begin(), request.manual.end());
  return static_cast<int>(variables_.size()) - 1;
}

// For two names of one array. A sum stays unreduced only right beside a request for that.
void Propagation::link(int from, int to) {
  Variable &source = variables_[from], &target = variables_[to];
  if (source.is_requested != target.is_requested) {
    const Axes& unreduced = (source.is_requested ? source : target).sharding.unreduced;
    if (!unreduced.empty()) (source.is_requested ? target : source).sharding.unreduced = unreduced;
  }
  links_.push_back({identity_factors({.dims = source.sizes}), {from, to}});
}

void Propagation::link_computation(const Computation& computation) {
  for (const auto& instruction : computation.instructions) {
    if (instruction->op != Op::kParameter && instruction->op != Op::kReturn) link_instruction(*instruction);
  }
}

void Propagation::link_instruction(const Instruction& instruction) {
  if (instruction.op == Op::kEnterManual || instruction.op == Op::kLeaveManual) return link_edge(instruction);
  for (Value result : instruction.results()) {
    const auto* request = std::get_if<ShardingRequest>(&instruction.attributes);
    numbers_[result] = request ? add_variable(result.shape(), *request) : add_variable(result.shape());
    if (is_unbiased(result)) variables_.back().open.assign(result.dims().size(), false);
  }
  if (op_class(instruction.op) == OpClass::kControl) return link_control(instruction);
  if (instruction.op == Op::kShard || instruction.op == Op::kOptimizationBarrier) {
    for (Value result : instruction.results()) link(numbers_.at(instruction.operands[result.index]), numbers_[result]);
    return;
  }
  Link added{.factors = factors_of(instruction),
             .phase = keeps_elements(instruction.op) ? Phase::kKeepsElements : Phase::kOthers,
             .is_broadcast = instruction.op == Op::kBroadcastInDim,
             .prefers_last_operand = instruction.op == Op::kGather};
  if (added.factors.list.empty()) return;
  for (Value operand : instruction.operands) added.variables.push_back(numbers_.at(operand));
  for (Value result : instruction.results()) added.variables.push_back(numbers_[result]);
  links_.push_back(std::move(added));
}

// A loop's state has one sharding throughout, and what a region captures keeps the one that it has.
void Propagation::link_control(const Instruction& control) {
  const size_t state_size = control.op == Op::kWhile ? control.shapes.size() : 0;
  const auto passed = std::span(control.operands).subspan(first_passed_operand(control));
  for (int k = 0; k < passed.size(); ++k) {
    int number = numbers_.at(passed[k]);
    if (k < state_size) {
      link(number, numbers_[control.result(k)]);
      number = numbers_[control.result(k)];
    } else if (is_unbiased(passed[k])) {
      number = add_variable(passed[k].shape());
    }
    for (const auto& region : control.regions) numbers_[region->parameter(k)] = number;
  }
  for (const auto& region : control.regions) {
    link_computation(*region);
    if (control.op == Op::kWhile && region == control.regions[0]) continue;
    for (Value result : control.results()) link(numbers_.at(region->returned()[result.index]), numbers_[result]);
  }
}

void Propagation::link_edge(const Instruction& edge) {
  const Value operand = edge.operands[0];
  const bool enters = edge.op == Op::kEnterManual;
  const Shape &whole = enters ? operand.shape() : edge.shape(), &shard = enters ? edge.shape() : operand.shape();
  const int outside = add_variable(whole, edge.as<ShardingRequest>());
  const int inside = enters ? add_variable(shard) : numbers_.at(operand);
  if (enters) link(numbers_.at(operand), entering_[&edge] = outside);
  links_.push_back({edge_factors(whole, shard), {outside, inside}});
  numbers_[edge.result()] = enters ? inside : outside;
}

bool Propagation::spread(const Link& link, Phase phase) {
  if (phase < link.phase) return false;
  const Factors& factors = link.factors;
  const size_t count = link.variables.size();
  Division best(factors.list.size());
  Dims precedence(best.size());
  int64_t offers = 0;
  // The results come first, and then the operands. In a network those that carry the batch come first among them.
  for (size_t turn = 0; turn < count; ++turn) {
    const size_t k = link.prefers_last_operand ? count - 1 - turn : (turn + factors.operand_count) % count;
    Division offered = factors.division_of(k, variables_[link.variables[k]].sharding);
    for (size_t f = 0; f < best.size(); ++f) {
      if (offered[f].size() <= best[f].size() || !starts_with(offered[f], best[f])) continue;
      if (factors.list[f].kind == Factor::Kind::kWhole && k >= factors.operand_count) continue;
      if (best[f].empty()) precedence[f] = ++offers;
      best[f] = std::move(offered[f]);
    }
  }
  if (offers == 0) return false;

  bool changed = false;
  for (size_t k = 0; k < count; ++k) {
    const bool is_result = k >= factors.operand_count;
    if (is_result && link.is_broadcast && phase < Phase::kBroadcastsForward) continue;
    const std::vector<Dims>& dims = factors.arrays[k];
    Dims order = iota_dims(std::ssize(dims));
    std::erase_if(order, [&](int64_t d) {
      return dims[d].empty() || (!is_result && factors.list[dims[d][0]].kind == Factor::Kind::kWhole);
    });
    std::ranges::stable_sort(order, {}, [&](int64_t d) { return precedence[dims[d][0]]; });
    for (int64_t d : order) changed |= extend(variables_[link.variables[k]], d, factors.axes_of(dims[d], best));
  }
  return changed;
}

bool Propagation::extend(Variable& variable, size_t dimension, const Axes& wanted) {
  Axes& axes = variable.sharding.dims[dimension];
  const size_t before = axes.size();
  if (!variable.open[dimension] || wanted.size() <= before || !starts_with(wanted, axes)) return false;
  const Axes fitting = dividing_start(wanted, variable.sizes[dimension]);
  for (size_t next = before; next < fitting.size(); ++next) {
    if (overlaps(variable.sharding.all_axes(), fitting[next]) || overlaps(variable.barred, fitting[next])) break;
    axes.push_back(fitting[next]);
  }
  return axes.size() > before;
}

// A host can only name shardings that are made of whole axes of its mesh.
void Propagation::keep_named_axes(Variable& variable, const ShardingRequest& request,
                                  const std::vector<Axes>& mesh_axes) {
  for (size_t d = 0; d < variable.sizes.size(); ++d) {
    Axes& axes = variable.sharding.dims[d];
    size_t kept = request.sharding.dims[d].size();
    for (size_t longest = 1; longest > 0; kept += longest) {
      longest = 0;
      for (const Axes& named : mesh_axes) {
        if (starts_with(std::span(axes).subspan(kept), named)) longest = std::max(longest, named.size());
      }
    }
    axes.resize(kept);
  }
}

}  // namespace pumice::partition
