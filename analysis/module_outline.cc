#include "analysis/module_outline.h"

#include <algorithm>

#include "analysis/call_graph.h"

namespace pumice {
namespace {

// The bodies of scan, of core.call, of shard_map in its two forms and of an export. A manual computation has no name.
constexpr std::string_view kCalleesOfJax[] = {
    "closed_call", "core_call", "shmap_body", "xla.sdy.manual_computation_body", "_wrapped_jax_export_main", ""};

// MLIR makes a name unique by adding "_" and a number.
bool is_added_by_jax(std::string_view callee) {
  const auto is_listed = [](std::string_view name) { return std::ranges::count(kCalleesOfJax, name) > 0; };
  const size_t last = callee.find_last_not_of("0123456789");
  const bool is_numbered = last > 0 && last < callee.size() - 1 && callee[last] == '_';
  return is_listed(callee) || (is_numbered && is_listed(callee.substr(0, last)));
}

OutlineStep outline_transfer(const Instruction& transfer) {
  OutlineStep step{transfer.op, transfer.origin.location, transfer.as<ChannelAttrs>().channel};
  const Values arrays = transfer.op == Op::kSend ? transfer.operands : transfer.results();
  for (size_t i = 0; i + 1 < arrays.size(); ++i) step.shapes.push_back(arrays[i].shape());  // The last is the token.
  return step;
}

void add_to_outline(const Computation& computation, std::vector<OutlineStep>& steps) {
  for (const auto& instruction : computation.instructions) {
    const Op op = instruction->op;
    if (op == Op::kSend || op == Op::kRecv) {
      if (!instruction->as<ChannelAttrs>().is_host_transfer) steps.push_back(outline_transfer(*instruction));
    } else if (op == Op::kCall && is_added_by_jax(instruction->regions[0]->name)) {
      add_to_outline(*instruction->regions[0], steps);
    } else if (runs_regions(*instruction)) {
      OutlineStep step{op, instruction->origin.location};
      if (op == Op::kCall) step.callee = instruction->regions[0]->name;
      for (const auto& region : instruction->regions) add_to_outline(*region, step.regions.emplace_back());
      if (!std::ranges::all_of(step.regions, &ModuleOutline::empty)) steps.push_back(std::move(step));
    }
  }
}

}  // namespace

ModuleOutline outline_of(const Module& module) {
  ModuleOutline outline;
  add_to_outline(*module.entry, outline);
  return outline;
}

std::string describe(const OutlineStep& step) {
  std::string name(op_info(step.op).name);
  if (step.is_transfer()) name += fmt::format(" on channel {}", step.channel);
  if (step.op == Op::kCall) name += fmt::format(" @{}", step.callee);
  return describe(name, step.location.get());
}

}  // namespace pumice
