#include "compiler/memory/schedule.h"

#include <map>
#include <unordered_map>

#include "analysis/call_graph.h"
#include "compiler/memory/handover.h"
#include "compiler/memory/low_memory_order.h"
#include "compiler/split_channels.h"

namespace pumice {
namespace {

// For each branch, the arrays whose buffers it would write or return.
using TakenByBranches = std::unordered_map<const Computation*, std::vector<DefinitionId>>;

// Nodes are the instructions' positions. The return is no node: it stays last.
class ComputationScheduler {
 public:
  ComputationScheduler(Computation& computation, const Dataflow& dataflow, const std::vector<Handover>& handovers,
                       const TakenByBranches& taken_by_branches)
      : computation_(computation), dataflow_(dataflow), size_(static_cast<int>(computation.instructions.size()) - 1) {
    for (int node = 0; node < size_; ++node) {
      nodes_[&at(node)] = node;
      note_reads(node);
      note_overwrites(node, taken_by_branches);
    }
    for (Value returned : computation.returned()) array_at(returned).is_returned = true;
    for (const Handover& handover : handovers) note_handover(handover);
  }

  std::vector<DefinitionId> taken_from_outside() const {
    std::vector<DefinitionId> taken;
    for (const auto& [id, array] : arrays_) {
      if (!producer_of(id) && (array.updater || array.is_returned)) taken.push_back(id);
    }
    return taken;
  }

  void reorder(const IsPrompt& is_prompt) {
    const OrderProblem problem{grant_wishes(dependences(), readers_before_writers()), paces(is_prompt), temporaries()};
    auto originals = std::exchange(computation_.instructions, {});
    for (int node : low_memory_order(problem)) computation_.append(std::move(originals[node]));
    computation_.append(std::move(originals.back()));
  }

 private:
  struct Array {
    std::vector<int> readers;
    std::optional<int> updater;    // The last node that would take its buffer as an operand's.
    std::optional<int> successor;  // The first node to write the value that is returned in its place.
    bool is_returned = false;
    bool is_handed_over = false;  // It lies in a buffer from outside, so it takes no memory here.
  };

  const Instruction& at(int node) const { return *computation_.instructions[node]; }
  Array& array_at(Value position) { return arrays_[dataflow_.definition_at(position)]; }

  std::optional<int> producer_of(DefinitionId id) const {
    const Instruction* def = dataflow_[id].value.def;
    const bool is_made_here = def->parent == &computation_ && def->op != Op::kParameter && def->op != Op::kConstant;
    return is_made_here ? std::optional(nodes_.at(def)) : std::nullopt;
  }

  void note_reads(int node) {
    if (only_renames(at(node))) return;
    for (Value operand : at(node).operands) {
      std::vector<int>& readers = array_at(operand).readers;
      if (readers.empty() || readers.back() != node) readers.push_back(node);
    }
  }

  void note_overwrites(int node, const TakenByBranches& taken_by_branches) {
    const Instruction& instruction = at(node);
    for (Value result : instruction.results()) {
      if (const auto taken = taken_operand(dataflow_, result)) array_at(instruction.operands[*taken]).updater = node;
    }
    if (instruction.op != Op::kCase) return;
    for (const auto& branch : instruction.regions) {
      for (DefinitionId id : taken_by_branches.at(branch.get())) arrays_[id].updater = node;
    }
  }

  // Follows a returned value back through the updates that made it, all of which are in its buffer.
  void note_handover(const Handover& handover) {
    DefinitionId id = dataflow_.definition_at(computation_.returned()[handover.number]);
    while (const auto producer = producer_of(id)) {
      if (std::exchange(arrays_[id].is_handed_over, true)) return;
      if (handover.replaces) arrays_[*handover.replaces].successor = producer;
      const auto taken = taken_operand(dataflow_, dataflow_[id].value);
      if (!taken) return;
      id = dataflow_.definition_at(at(*producer).operands[*taken]);
    }
  }

  Edges dependences() const {
    Edges before(size_);
    std::optional<int> last_effect;
    for (int node = 0, awaited = 0; node < size_; ++node) {
      for (Value operand : at(node).operands) before[node].push_back(nodes_.at(operand.def));
      while (is_channel_done(at(node)) && awaited < node) before[node].push_back(awaited++);
      if (!at(node).has_effects) continue;
      if (last_effect) before[node].push_back(*last_effect);
      last_effect = node;
    }
    return before;
  }

  Edges readers_before_writers() const {
    Edges before(size_);
    for (const auto& [id, array] : arrays_) {
      if (array.is_returned) continue;  // It is copied in any order.
      for (const std::optional<int> writer : {array.updater, array.successor}) {
        if (writer) before[*writer].insert(before[*writer].end(), array.readers.begin(), array.readers.end());
      }
    }
    return before;
  }

  // Parameters are free and wait for nothing, so they stay first.
  std::vector<OrderProblem::Pace> paces(const IsPrompt& is_prompt) const {
    using enum OrderProblem::Pace;
    std::vector<OrderProblem::Pace> paces;
    for (int node = 0; node < size_; ++node) {
      const Op op = at(node).op;
      const bool is_free = op == Op::kParameter || op == Op::kConstant || only_renames(at(node)) || is_prompt(at(node));
      paces.push_back(is_free ? kFree : runs_regions(at(node)) ? kSteady : kMovable);
    }
    return paces;
  }

  std::vector<OrderProblem::Temporary> temporaries() const {
    std::vector<OrderProblem::Temporary> temporaries;
    for (const auto& [id, array] : arrays_) {
      const auto producer = producer_of(id);
      if (!producer || array.is_handed_over) continue;
      if (at(*producer).op == Op::kMove && is_host(at(*producer).as<MoveAttrs>().to)) continue;
      temporaries.push_back({*producer, dataflow_[id].value.shape().bytes(), array.readers});
    }
    return temporaries;
  }

  Computation& computation_;
  const Dataflow& dataflow_;
  int size_;
  std::unordered_map<const Instruction*, int> nodes_;
  std::map<DefinitionId, Array> arrays_;
};

}  // namespace

void schedule(Module& module, const IsPrompt& is_prompt) {
  const Dataflow dataflow(module);
  TakenByBranches taken_by_branches;
  for (Computation* computation : computations_in_post_order(module)) {
    const std::vector<Handover> handovers = find_handovers(module, dataflow, *computation);
    ComputationScheduler scheduler(*computation, dataflow, handovers, taken_by_branches);
    if (computation->owner && computation->owner->op == Op::kCase) {
      taken_by_branches[computation] = scheduler.taken_from_outside();
    }
    scheduler.reorder(is_prompt);
  }
}

}  // namespace pumice
