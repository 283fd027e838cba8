#include "analysis/module_group_order.h"

#include <fmt/format.h>

#include <algorithm>

namespace pumice {
namespace {

// Its vertices are moments: the start and the end of each node, then one for each set of companions, at which they have
// all started. That one keeps the edges linear in number.
class WaitGraph {
 public:
  explicit WaitGraph(const ModuleGroup& group) : group_(group), awaited_(first_set() + group.companions.size()) {
    for (int n = 0; n < group.nodes.size(); ++n) {
      const ModuleGroup::Node& node = group.nodes[n];
      awaited_[end(n)].push_back(start(n));
      if (node.previous != ModuleGroup::kNone) awaited_[start(n)].push_back(end(node.previous));
      if (node.parent == ModuleGroup::kNone) continue;
      awaited_[start(n)].push_back(start(node.parent));
      awaited_[end(node.parent)].push_back(end(n));
    }
    for (const ModuleGroup::Channel& channel : group.channels) awaited_[end(channel.recv)].push_back(end(channel.send));
    for (int set = 0; set < group.companions.size(); ++set) {
      for (int loop : group.companions[set]) {
        if (group.nodes[loop].step->op != Op::kWhile) break;
        awaited_[end(loop)].push_back(first_set() + set);
        awaited_[first_set() + set].push_back(start(loop));
      }
    }
  }

  // Each node of the cycle waits for the next, and the last for the first. Empty where there is none.
  std::vector<int> find_cycle() const {
    enum class State : uint8_t { kNew, kOnPath, kDone };
    std::vector states(awaited_.size(), State::kNew);
    std::vector<size_t> tried(awaited_.size());
    std::vector<int> path;  // No recursion: it can be as long as the programs.
    for (int root = 0; root < awaited_.size(); ++root) {
      if (states[root] == State::kNew) path.push_back(root);
      while (!path.empty()) {
        const int moment = path.back();
        states[moment] = State::kOnPath;
        if (tried[moment] == awaited_[moment].size()) {
          states[moment] = State::kDone;
          path.pop_back();
          continue;
        }
        const int next = awaited_[moment][tried[moment]++];
        if (states[next] == State::kOnPath) return nodes_of({std::ranges::find(path, next), path.end()});
        if (states[next] == State::kNew) path.push_back(next);
      }
    }
    return {};
  }

 private:
  static int start(int node) { return 2 * node; }
  static int end(int node) { return 2 * node + 1; }
  int first_set() const { return start(static_cast<int>(group_.nodes.size())); }

  std::vector<int> nodes_of(std::vector<int> moments) const {
    std::erase_if(moments, [&](int moment) { return moment >= first_set(); });
    for (int& moment : moments) moment /= 2;
    return moments;
  }

  const ModuleGroup& group_;
  std::vector<std::vector<int>> awaited_;
};

}  // namespace

void check_group_order(const ModuleGroup& group) {
  const std::vector<int> cycle = WaitGraph(group).find_cycle();
  if (cycle.empty()) return;
  std::vector<std::string> waits;
  for (size_t i = 0; i < cycle.size(); ++i) {
    const int waiter = cycle[i], awaited = cycle[(i + 1) % cycle.size()];
    if (group.nodes[waiter].member == group.nodes[awaited].member) continue;
    const bool is_loop = group.nodes[waiter].step->op == Op::kWhile;
    waits.push_back(fmt::format("{}{} waits for {}{}", group.describe(waiter), waits.empty() ? "" : ", which",
                                is_loop ? "the start of its companion " : "", group.describe(awaited)));
  }
  fail(Code::kFailedPrecondition, "the module group would deadlock: {}, which comes after the first",
       fmt::join(waits, ", which comes after "));
}

}  // namespace pumice
