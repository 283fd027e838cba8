#include "runtime/profile/call_cost.h"

namespace pumice {
namespace {

void add(CallCost& total, const CallCost& part, double times = 1) {
  total.effort.add(part.effort, times);
  total.optimal_seconds += part.optimal_seconds * times;
}

class CostWalker {
 public:
  CostWalker(const Plan& plan, const std::optional<PeakRates>& peak)
      : plan_(plan), peak_(peak), counted_(plan.slots.size()) {}

  CallCost cost_of(const Thunk& thunk) {
    CallCost total = own_cost(thunk.slot);
    const std::vector<Thunk>* nested = nested_thunks(thunk);
    if (!nested) return total;
    const auto* loop = std::get_if<WhileThunk>(&thunk.step);
    const bool chooses = std::holds_alternative<ConditionalThunk>(thunk.step);
    CallCost inner;
    for (const Thunk& child : *nested) {
      const CallCost part = cost_of(child);
      if (!chooses) add(inner, part);
      if (chooses && part.effort.total() > inner.effort.total()) inner = part;
    }
    add(total, inner, loop ? static_cast<double>(loop->trip_count.value_or(1)) : 1);
    return total;
  }

 private:
  // A slot holds the cost of all its thunks together.
  CallCost own_cost(int slot) {
    if (slot < 0 || counted_[slot]) return {};
    counted_[slot] = true;
    const Effort& effort = plan_.slots[slot].effort;
    return {effort, peak_ ? effort.optimal_seconds(*peak_) : 0};
  }

  const Plan& plan_;
  const std::optional<PeakRates> peak_;
  std::vector<bool> counted_;
};

}  // namespace

CallCost call_cost(const Plan& plan, const std::optional<PeakRates>& peak) {
  return CostWalker(plan, peak).cost_of(plan.root);
}

}  // namespace pumice
