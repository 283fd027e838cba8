#include "compiler/fusion/grouping.h"

#include <algorithm>
#include <map>

namespace pumice {
namespace {

// A matmul repeats its epilogue's code for each vector of a thread's tile.
constexpr int kMostEpilogueWeight = 48;
constexpr size_t kMostRoots = 16, kMostJoinedInputs = 48;
constexpr int kMostReductions = 4, kMostJoinedSimdSlices = 96;

// What one root needs, before any joining.
struct Solo {
  std::set<int> members;
  std::map<int, bool> inputs;  // For each instruction read from memory: whether only at the offset being written.
};

class Grouper {
 public:
  Grouper(const Computation& computation, const Placements& placements)
      : computation_(computation), placements_(placements) {}

  std::vector<Group> run() {
    for (auto& [root, solo] : solos()) {
      int number = placements_.device().wants_optimisation ? find_host(root, solo) : -1;
      if (number < 0) {
        number = static_cast<int>(groups_.size());
        groups_.emplace_back();
        inputs_.emplace_back();
        added_weights_.push_back(is_hero(root) ? 0 : weight(solo.members));
      } else {
        added_weights_[number] += new_weight(groups_[number], solo);
      }
      groups_[number].roots.push_back(root);
      groups_[number].members.merge(solo.members);
      group_of_[root] = number;
      for (const auto& [input, in_step] : solo.inputs) {
        inputs_[number].insert(input);
        if (is_as_large(input, root) && (in_step || op(root) == Op::kReduce))
          last_readers_[{input, is_hero(root)}] = number;
      }
    }
    return std::move(groups_);
  }

 private:
  const Instruction& instruction(int position) const { return *computation_.instructions[position]; }
  Op op(int position) const { return instruction(position).op; }
  bool is_hero(int position) const { return op_class(op(position)) == OpClass::kHero; }
  int64_t elements(int position) const { return instruction(position).shape().elements(); }

  bool is_as_large(int input, int root) const {
    const Shape& domain = is_hero(root) ? instruction(root).operands[0].shape() : instruction(root).shape();
    return elements(input) == domain.elements();
  }

  std::map<int, Solo> solos() const {
    std::map<int, Solo> by_root;
    for (int position = 0; position < computation_.instructions.size(); ++position) {
      if (placements_.at(position).is_root) by_root[position].members.insert(position);
      for (const Read& read : placements_.at(position).reads) {
        Solo& solo = by_root[read.root];
        if (placements_.at(position).inlined) {
          solo.members.insert(position);
        } else {
          solo.inputs.emplace(position, true).first->second &= read.map == 0;
        }
      }
    }
    return by_root;
  }

  int weight(const std::set<int>& members, const std::set<int>& except = {}) const {
    int sum = 0;
    for (int member : members) {
      const Instruction& each = instruction(member);
      if (!except.contains(member) && each.op != Op::kConstant && op_info(each.op).cost > 0) sum += kernel_weight(each);
    }
    return sum;
  }

  int64_t slices(const std::set<int>& members) const {
    return std::ranges::count_if(members, [&](int member) { return op(member) == Op::kSlice; });
  }

  int new_weight(const Group& group, const Solo& solo) const { return weight(solo.members, group.members); }

  // Where the value of an instruction is made.
  int made_at(int position) const {
    const auto found = group_of_.find(position);
    return found == group_of_.end() ? position : groups_[found->second].roots[0];
  }

  int find_host(int root, const Solo& solo) const {
    int latest = -1;
    for (const auto& [input, in_step] : solo.inputs) latest = std::max(latest, made_at(input));
    std::vector<int> candidates;
    if (group_of_.contains(latest)) candidates.push_back(group_of_.at(latest));
    for (const auto& [input, in_step] : solo.inputs) {
      const auto sibling = last_readers_.find({input, is_hero(root)});
      if (sibling != last_readers_.end() && is_as_large(input, root)) candidates.push_back(sibling->second);
    }
    for (int number : candidates) {
      const Group& group = groups_[number];
      if (group.roots[0] < latest || group.roots.size() >= kMostRoots) continue;
      if (is_hero(root) ? group.roots[0] > latest && takes_reduction(number, root, solo)
                        : takes_loop(number, root, solo)) {
        return number;
      }
    }
    return -1;
  }

  bool takes_loop(int number, int root, const Solo& solo) const {
    const int first = groups_[number].roots[0];
    if (elements(first) != elements(root) || (is_hero(first) && !takes_epilogue(op(first)))) return false;
    if (placements_.at(first).stands_alone) return false;
    const auto is_new = [&](const auto& input) { return !inputs_[number].contains(input.first); };
    if (inputs_[number].size() + std::ranges::count_if(solo.inputs, is_new) > kMostJoinedInputs) return false;
    const bool is_simd = placements_.device().simd_lanes() > 0;
    if (is_simd && slices(groups_[number].members) + slices(solo.members) > kMostJoinedSimdSlices) return false;
    const bool repeats_epilogue = is_product(op(first)) || op(first) == Op::kDft;
    const int most_weight = repeats_epilogue ? kMostEpilogueWeight : kMostKernelWeight;
    return added_weights_[number] + new_weight(groups_[number], solo) <= most_weight &&
           std::ranges::all_of(solo.inputs,
                               [&](const auto& input) { return input.second || made_at(input.first) != first; });
  }

  bool takes_reduction(int number, int root, const Solo& solo) const {
    const Group& group = groups_[number];
    const Instruction& first = instruction(group.roots[0]);
    const Instruction& added = instruction(root);
    return first.op == Op::kReduce && added.op == Op::kReduce && first.attributes == added.attributes &&
           first.operands[0].dims() == added.operands[0].dims() &&
           std::ranges::count_if(group.roots, [&](int each) { return is_hero(each); }) < kMostReductions &&
           weight(group.members) + new_weight(group, solo) <= kMostKernelWeight;
  }

  const Computation& computation_;
  const Placements& placements_;
  std::vector<Group> groups_;
  std::vector<int> added_weights_;     // For each group, of what is not its hero's prologue.
  std::vector<std::set<int>> inputs_;  // For each group.
  std::unordered_map<int, int> group_of_;
  std::map<std::pair<int, bool>, int> last_readers_;  // For an input, the last group of each sort to read it all.
};

}  // namespace

std::vector<Group> group_roots(const Computation& computation, const Placements& placements) {
  return Grouper(computation, placements).run();
}

}  // namespace pumice
