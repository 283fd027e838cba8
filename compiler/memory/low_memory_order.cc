#include "compiler/memory/low_memory_order.h"

#include <algorithm>
#include <deque>

namespace pumice {
namespace {

using Pace = OrderProblem::Pace;

// What is computed first is held while the rest is, so a node's deepest predecessor should come first.
Edges deepest_first(Edges predecessors) {
  std::vector<int> depths(predecessors.size());
  std::vector<bool> visited(predecessors.size());
  for (int root = 0; root < predecessors.size(); ++root) {
    walk_in_post_order(predecessors, root, visited, [&](int n) {
      for (int before : predecessors[n]) depths[n] = std::max(depths[n], depths[before] + 1);
    });
  }
  for (std::vector<int>& before : predecessors) {
    std::ranges::sort(before, {}, [&](int n) { return std::pair(-depths[n], n); });
  }
  return predecessors;
}

class OrderFinder {
 public:
  explicit OrderFinder(const OrderProblem& problem)
      : problem_(problem),
        predecessors_(deepest_first(problem.predecessors)),
        successors_(reversed(problem.predecessors)),
        nodes_(problem.paces.size()),
        claimed_(problem.paces.size()) {
    for (int n = 0; n < nodes_.size(); ++n) nodes_[n].waits_for = static_cast<int>(problem.predecessors[n].size());
    for (int t = 0; t < problem.temporaries.size(); ++t) {
      const OrderProblem::Temporary& temporary = problem.temporaries[t];
      readers_left_.push_back(static_cast<int>(temporary.readers.size()));
      if (!temporary.readers.empty()) nodes_[temporary.producer].takes += temporary.bytes;
      for (int reader : temporary.readers) nodes_[reader].reads.push_back(t);
      if (temporary.readers.size() == 1) nodes_[temporary.readers[0]].frees += temporary.bytes;
    }
  }

  std::vector<int> find() && {
    for (int n = 0; n < nodes_.size(); ++n) offer(n);
    run_offered();
    const std::vector<bool> waits = find_waiting();
    for (int n = 0; n < nodes_.size(); ++n) {
      if (!waits[n] || successors_[n].empty()) demand(n);
    }
    return std::move(order_);
  }

 private:
  struct Node {
    std::vector<int> reads;  // Temporaries.
    int64_t takes = 0;
    int64_t frees = 0;  // What it is the only remaining reader of.
    int waits_for = 0;
    bool has_run = false;
  };

  // While a node waits, its inputs are held in place of its results, or their own inputs where they wait for it alone.
  std::vector<bool> find_waiting() const {
    std::vector<bool> waits(nodes_.size());
    std::vector<int64_t> holds(nodes_.size());
    for (int n = 0; n < nodes_.size(); ++n) {
      for (int t : nodes_[n].reads) {
        const OrderProblem::Temporary& input = problem_.temporaries[t];
        holds[n] += waits[input.producer] && input.readers.size() == 1 ? holds[input.producer] : input.bytes;
      }
      waits[n] = problem_.paces[n] == Pace::kFree || nodes_[n].takes > holds[n];
    }
    return waits;
  }

  void demand(int root) {
    walk_in_post_order(predecessors_, root, claimed_, [&](int n) {
      run(n);
      run_offered();
    });
  }

  // Claims a node that can run and is worth running now.
  void offer(int n) {
    const Node& node = nodes_[n];
    const bool pays = problem_.paces[n] == Pace::kMovable && node.frees > 0 && node.frees >= node.takes;
    if (claimed_[n] || node.waits_for > 0 || !(pays || problem_.paces[n] == Pace::kFree)) return;
    claimed_[n] = true;
    (pays ? paying_ : free_).push_back(n);
  }

  void run_offered() {
    while (!free_.empty() || !paying_.empty()) {
      std::deque<int>& offered = free_.empty() ? paying_ : free_;
      const int n = offered.front();
      offered.pop_front();
      run(n);
    }
  }

  void run(int n) {
    nodes_[n].has_run = true;
    order_.push_back(n);
    for (int t : nodes_[n].reads) {
      if (--readers_left_[t] != 1) continue;
      const OrderProblem::Temporary& input = problem_.temporaries[t];
      const int last = *std::ranges::find_if(input.readers, [&](int reader) { return !nodes_[reader].has_run; });
      nodes_[last].frees += input.bytes;
      offer(last);
    }
    for (int successor : successors_[n]) {
      --nodes_[successor].waits_for;
      offer(successor);
    }
  }

  const OrderProblem& problem_;
  Edges predecessors_;
  Edges successors_;
  std::vector<Node> nodes_;
  std::vector<int> readers_left_;  // For each temporary.
  std::vector<bool> claimed_;      // Has run, is offered, or is on the path of a demand.
  std::deque<int> free_, paying_;  // Those that are offered.
  std::vector<int> order_;
};

}  // namespace

std::vector<int> low_memory_order(const OrderProblem& problem) { return OrderFinder(problem).find(); }

}  // namespace pumice
