#include "compiler/loop_kernel/sizing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/call_graph.h"
#include "analysis/dataflow.h"

namespace pumice {
namespace {

// The simple steps that one thread takes in the time of a launch: 2 to 3 us on a GPU, 15 us or more on a CPU.
constexpr double kLaunchCostOnGpu = 512;
constexpr double kLaunchCostOnCpu = 16384;
// For one launch: tens of milliseconds, even on a small GPU.
constexpr int kBudget = 1 << 23;
constexpr int kFewestRounds = 16;
constexpr double kMostCodeSize = 12000;        // Drivers' compilers take more than linear time.
constexpr double kMostStretchCodeSize = 4000;  // A cut costs only one more launch.
// A stretch finds its arrays in memory, and a GPU's thread waits a tenth of a launch's time for each load in a row.
constexpr int kMostLoadsInRow = 8;
constexpr int kDeepestNest = 4;
// Each thread of such a group can have all the registers that a GPU gives one.
constexpr int kLargestGroup = 256;
constexpr int kFewestSimdLanes = 8;

// Doubles, since nested trip counts multiply.
struct RoundSums {
  double cost = 0, launches = 0, loop_steps = 0, code_size = 0;
  double cost_in_stretches = 0;  // With a launch for each step that suits no stretch, and one for the stretch it cuts.

  void add(const RoundSums& other, double times = 1) {
    cost += other.cost * times;
    launches += other.launches * times;
    loop_steps += other.loop_steps * times;
    cost_in_stretches += other.cost_in_stretches * times;
    code_size += other.code_size;
  }
};

double launch_cost(const DeviceInfo& device) {
  return device.family == KernelFamily::kCpu ? kLaunchCostOnCpu : kLaunchCostOnGpu;
}

bool is_brief(const StepLayout& layout, const DeviceInfo& device) {
  const bool waits_long =
      device.family == KernelFamily::kGpu && layout.turns * std::max<int64_t>(layout.passes, 1) > kMostLoadsInRow;
  return !waits_long && static_cast<double>(layout.cost) <= launch_cost(device);
}

// The other half of a driver's allowance is for moving arrays in and out.
double share_of_loop_steps(const RoundSums& sums, const DeviceInfo& device) {
  return device.quirks.max_loop_steps > 0 ? 2 * sums.loop_steps / static_cast<double>(device.quirks.max_loop_steps) : 0;
}

bool collect_steps(const Instruction& instruction, int depth, const DeviceInfo& device, LoopSizing& sizing) {
  if (does_no_work(instruction)) return true;
  if (op_class(instruction.op) == OpClass::kKernel) {
    std::optional<LoopStep> step = loop_step_of(instruction, device);
    if (step) sizing.steps.emplace(&instruction, *step);
    return step.has_value();
  }
  if ((instruction.op != Op::kCase && instruction.op != Op::kWhile) || depth > kDeepestNest) return false;
  return std::ranges::all_of(instruction.regions, [&](const auto& region) {
    return std::ranges::all_of(region->instructions,
                               [&](const auto& each) { return collect_steps(*each, depth + 1, device, sizing); });
  });
}

bool holds_loop(const Instruction& instruction) {
  return instruction.op == Op::kWhile || std::ranges::any_of(instruction.regions, [](const auto& region) {
           return std::ranges::any_of(region->instructions, [](const auto& each) { return holds_loop(*each); });
         });
}

// Notes each loop of unknown length and those around it, and tells whether there is one.
bool find_open_loops(const Instruction& control, LoopSizing& sizing) {
  bool is_open = control.op == Op::kWhile && !control.as<WhileAttrs>().trip_count;
  for (const auto& region : control.regions) {
    for (const auto& instruction : region->instructions) {
      if (op_class(instruction->op) == OpClass::kControl) is_open |= find_open_loops(*instruction, sizing);
    }
  }
  if (is_open && control.op == Op::kWhile) sizing.charges[&control] = 0;
  return is_open;
}

RoundSums sums_of(const Instruction& instruction, const LoopSizing& sizing, int group_size, const DeviceInfo& device);

// Of one round of a loop, or of a conditional at its dearest.
RoundSums region_sums(const Instruction& control, const LoopSizing& sizing, int group_size, const DeviceInfo& device) {
  RoundSums sums{.cost = 1, .launches = control.op == Op::kCase ? 1.0 : 0.0, .loop_steps = 1};
  if (control.op == Op::kWhile) {  // A stretch, and a gate where the rounds are not counted.
    sums.cost_in_stretches = (control.as<WhileAttrs>().trip_count ? 1 : 2) * launch_cost(device);
  }
  RoundSums dearest;
  for (const auto& region : control.regions) {
    RoundSums part;
    for (const auto& instruction : region->instructions) part.add(sums_of(*instruction, sizing, group_size, device));
    sums.add(part, control.op == Op::kWhile ? 1 : 0);
    if (control.op == Op::kWhile) continue;
    sums.loop_steps += part.loop_steps;  // A driver may run the branches that no thread takes.
    if (part.cost > dearest.cost)
      dearest = {.cost = part.cost, .launches = part.launches, .cost_in_stretches = part.cost_in_stretches};
  }
  sums.add(dearest);
  return sums;
}

RoundSums sums_of(const Instruction& instruction, const LoopSizing& sizing, int group_size, const DeviceInfo& device) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  RoundSums sums;
  if (op_class(instruction.op) == OpClass::kControl) {
    // One that can stop pays for its own rounds.
    const bool counts = instruction.op == Op::kWhile && !sizing.charges.contains(&instruction);
    sums.add(region_sums(instruction, sizing, group_size, device),
             counts ? real(instruction.as<WhileAttrs>().trip_count.value()) + 1 : 1);
  } else if (const auto step = sizing.steps.find(&instruction); step != sizing.steps.end()) {
    const StepLayout layout(step->second, group_size, device);
    sums = {real(layout.cost), 1, real(layout.loop_steps), real(layout.code_size)};
    const double cost_alone = sums.cost / (2 * device.compute_units);  // Its own kernel is tuned, and has every unit.
    sums.cost_in_stretches = is_brief(layout, device) ? sums.cost : 2 * launch_cost(device) + cost_alone;
  }
  return sums;
}

// A CPU driver runs a group's subgroups one after another, so more than one gains nothing.
std::vector<int> group_sizes(const DeviceInfo& device) {
  const bool on_cpu = device.family == KernelFamily::kCpu;
  const int smallest = device.subgroup_size > 1 ? device.subgroup_size : on_cpu ? kFewestSimdLanes : 32;
  std::vector<int> sizes = {1, smallest};
  while (!on_cpu && sizes.back() * 2 <= std::min(kLargestGroup, device.max_group_size)) {
    sizes.push_back(sizes.back() * 2);
  }
  return sizes;
}

bool fits_in_stretch(const RoundSums& sums, const DeviceInfo& device) {
  return sums.code_size <= kMostStretchCodeSize && sums.cost <= kBudget && share_of_loop_steps(sums, device) <= 1;
}

}  // namespace

bool does_no_work(const Instruction& instruction) {
  const Op op = instruction.op;
  return op == Op::kParameter || op == Op::kReturn || op == Op::kConstant || only_renames(instruction);
}

bool suits_stretch(const Instruction& instruction, const DeviceInfo& device) {
  LoopSizing sizing;
  if (!device.wants_loop_kernels || loop_depth(*instruction.parent) == 0) return false;
  if (does_no_work(instruction) || instruction.has_effects || holds_loop(instruction) ||
      !collect_steps(instruction, 0, device, sizing)) {
    return false;
  }
  const int group_size = group_sizes(device).back();
  const auto fits = [&](const auto& entry) { return is_brief(StepLayout(entry.second, group_size, device), device); };
  return std::ranges::all_of(sizing.steps, fits) &&
         fits_in_stretch(sums_of(instruction, sizing, group_size, device), device);
}

size_t size_stretch(std::span<const Instruction* const> instructions, const DeviceInfo& device, LoopSizing& sizing) {
  std::map<int, RoundSums> by_group_size;
  for (int group_size : group_sizes(device)) by_group_size[group_size] = {};
  size_t count = 0;
  for (; count < instructions.size(); ++count) {
    collect_steps(*instructions[count], 0, device, sizing);
    std::map<int, RoundSums> longer = by_group_size;
    for (auto& [group_size, sums] : longer) sums.add(sums_of(*instructions[count], sizing, group_size, device));
    if (!fits_in_stretch(longer.rbegin()->second, device)) break;
    by_group_size = std::move(longer);
  }
  std::erase_if(by_group_size, [&](const auto& entry) { return !fits_in_stretch(entry.second, device); });
  const auto best = std::ranges::min_element(by_group_size, {}, [](const auto& entry) { return entry.second.cost; });
  sizing.group_size = best->first;
  sizing.launch_cost = static_cast<int64_t>(best->second.cost);
  return count;
}

std::optional<LoopSizing> size_loop_kernel(const Instruction& loop, const DeviceInfo& device) {
  LoopSizing sizing;
  const std::optional<int64_t> trips = loop.as<WhileAttrs>().trip_count;
  if (!device.wants_loop_kernels || loop.has_effects || trips == 0) return std::nullopt;
  if (!collect_steps(loop, 0, device, sizing) || sizing.steps.empty()) return std::nullopt;

  const bool is_open = find_open_loops(loop, sizing);
  sizing.charges[&loop] = 0;

  std::optional<RoundSums> best;
  for (int group_size : group_sizes(device)) {
    const RoundSums sums = region_sums(loop, sizing, group_size, device);
    if (sums.code_size > kMostCodeSize || (best && sums.cost >= best->cost)) continue;
    best = sums;
    sizing.group_size = group_size;
  }
  if (!best) return std::nullopt;

  for (auto& [each, charge] : sizing.charges) {
    const RoundSums round = region_sums(*each, sizing, sizing.group_size, device);
    const double share = std::max(round.cost / kBudget, share_of_loop_steps(round, device));
    const double cost_apart = std::min(std::max(round.launches, 1.0) * launch_cost(device), round.cost_in_stretches);
    if (round.cost > cost_apart || share * kFewestRounds > 1) return std::nullopt;
    charge = static_cast<int64_t>(std::ceil(share * kBudget));
  }
  // The last round may overdraw the budget, as may the rest of those that a launch resumes in.
  sizing.budget = sizing.launch_cost = kBudget / 2;
  if (is_open) return sizing;
  const int64_t rounds = std::min(ceil_div(sizing.budget, sizing.charges[&loop]), *trips);
  sizing.launches = ceil_div(*trips, rounds);
  sizing.launch_cost = rounds * static_cast<int64_t>(best->cost);
  if (sizing.launches == 1) sizing.charges.clear();
  return sizing;
}

}  // namespace pumice
