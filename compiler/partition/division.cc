#include "compiler/partition/division.h"

#include <algorithm>

#include "compiler/partition/reshard.h"

namespace pumice::partition {
namespace {

constexpr size_t kMostLeaders = 4;  // A concatenation may have thousands of operands.

// Whether it gives the sum of its results where every operand is a sum.
bool is_linear(const Instruction& instruction) {
  constexpr Op kOps[] = {Op::kAdd,     Op::kSubtract, Op::kNegate, Op::kConcatenate, Op::kMove,
                         Op::kReshape, Op::kReverse,  Op::kSlice,  Op::kTranspose};
  return std::ranges::count(kOps, instruction.op) > 0;
}

class Divider {
 public:
  Divider(const Instruction& instruction, const std::vector<const Sharding*>& shardings)
      : instruction_(instruction), shardings_(shardings), factors_(factors_of(instruction)) {
    for (size_t k = 0; k < shardings.size(); ++k) {
      Division& offered = offers_.emplace_back(factors_.list.size());
      if (shardings[k]) offered = factors_.division_of(k, *shardings[k]);
      for (size_t f = 0; f < offered.size(); ++f) {
        if (factors_.list[f].kind == Factor::Kind::kWhole) offered[f].clear();
      }
    }
    if (!is_linear(instruction)) return;
    carried_ = shardings.back()->unreduced;
    for (const Sharding* sharding : shardings) {
      std::erase_if(carried_, [&](Axis axis) { return !sharding || !has_axis(sharding->unreduced, axis); });
    }
  }

  // One array has its way, and the others fill in the axes that it leaves free. The cheapest leader wins.
  DividedOperation cheapest() const {
    DividedOperation best = led_by(offers_.size() - 1);
    int64_t least = cost_of(best);
    for (size_t leader = 0; least > 0 && leader < std::min(factors_.operand_count, kMostLeaders); ++leader) {
      DividedOperation other = led_by(leader);
      if (const int64_t cost = cost_of(other); cost < least) {
        least = cost;
        best = std::move(other);
      }
    }
    for (size_t k = 0; k < factors_.operand_count; ++k) {
      best.gathers |= shardings_[k] && factors_.sharding_of(k, offers_[k]).dims != shardings_[k]->dims;
    }
    return best;
  }

 private:
  DividedOperation led_by(size_t leader) const {
    Division division(factors_.list.size());
    Axes used = carried_;
    take(offers_[leader], division, used);
    for (size_t turn = 0; turn < offers_.size(); ++turn) {
      take(offers_[(turn + factors_.operand_count) % offers_.size()], division, used);
    }
    while (drop_hidden(division)) {
    }

    DividedOperation divided;
    for (size_t f = 0; f < division.size(); ++f) {
      if (factors_.list[f].kind != Factor::Kind::kReduced) continue;
      divided.reduced.insert(divided.reduced.end(), division[f].begin(), division[f].end());
    }
    for (size_t k = 0; k < offers_.size(); ++k) {
      const bool is_result = k >= factors_.operand_count;
      Sharding& sharding =
          (is_result ? divided.results : divided.operands).emplace_back(factors_.sharding_of(k, division));
      // A scatter's array must count once in the sum of the partial results.
      const bool is_partial = is_result || (k == 0 && instruction_.op == Op::kScatter);
      sharding.unreduced = is_partial && carried_.empty() ? divided.reduced : carried_;
    }
    return divided;
  }

  static void take(const Division& offered, Division& division, Axes& used) {
    for (size_t f = 0; f < division.size(); ++f) {
      if (!starts_with(offered[f], division[f])) continue;
      for (size_t next = division[f].size(); next < offered[f].size() && !overlaps(used, offered[f][next]); ++next) {
        division[f].push_back(offered[f][next]);
        used.push_back(offered[f][next]);
      }
    }
  }

  // Takes the axes from the inner factors that some array's sharding cannot show. Tells whether there were any.
  bool drop_hidden(Division& division) const {
    bool changed = false;
    for (const std::vector<Dims>& array : factors_.arrays) {
      for (const Dims& dimension : array) {
        bool is_hidden = false;
        for (int64_t f : dimension) {
          if (is_hidden) changed |= !std::exchange(division[f], {}).empty();
          is_hidden |= count_along(division[f]) != factors_.list[f].size;
        }
      }
    }
    return changed;
  }

  int64_t cost_of(const DividedOperation& divided) const {
    int64_t cost = 0;
    for (size_t k = 0; k < factors_.operand_count; ++k) {
      if (shardings_[k]) cost += reshard_cost(instruction_.operands[k].shape(), *shardings_[k], divided.operands[k]);
    }
    for (size_t k = 0; k < divided.results.size(); ++k) {
      cost += reshard_cost(instruction_.shapes[k], divided.results[k], *shardings_[factors_.operand_count + k]);
    }
    return cost;
  }

  const Instruction& instruction_;
  const std::vector<const Sharding*>& shardings_;
  const Factors factors_;
  std::vector<Division> offers_;  // What each array's sharding would have.
  Axes carried_;                  // Along which sums pass through unreduced.
};

}  // namespace

DividedOperation divide(const Instruction& instruction, const std::vector<const Sharding*>& shardings) {
  if (shardings.empty()) return {};
  return Divider(instruction, shardings).cheapest();
}

}  // namespace pumice::partition
