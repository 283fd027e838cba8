#include "compiler/loop_kernel/barriers.h"

#include <algorithm>

namespace pumice {
namespace {

bool conflict(const ArrayTouch& a, const ArrayTouch& b) {
  if (!(a.writes || b.writes) || a.array->home == LoopArray::Home::kRegisters) return false;
  if (a.array == b.array) return !a.pattern || a.pattern != b.pattern;
  const Slice &x = a.array->slice, &y = b.array->slice;
  return a.array->home == LoopArray::Home::kMemory && b.array->home == LoopArray::Home::kMemory &&
         x.allocation == y.allocation && x.offset < y.offset + y.bytes && y.offset < x.offset + x.bytes;
}

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const StepTouches& touches) : touches_(touches) {}

  LoopBarriers run(const std::vector<const Instruction*>& instructions) && {
    Touches open;
    for (const Instruction* instruction : instructions) open = walk(*instruction, std::move(open));
    return std::move(barriers_);
  }

 private:
  using Touches = std::set<ArrayTouch>;

  // Takes what may have been touched since the last barrier, and gives the same for afterwards.
  Touches walk(const Instruction& instruction, Touches open) {
    const auto touches = touches_.find(&instruction);
    if (touches == touches_.end()) return open;
    const Touches next(touches->second.begin(), touches->second.end());
    for (const ArrayTouch& touch : next) {
      if (std::ranges::any_of(open, [&](const ArrayTouch& earlier) { return conflict(earlier, touch); })) {
        barriers_.before.insert(&instruction);
      }
      // A barrier for another array's sake may part two such touches, and must then order them too.
      if (touch.array->home != LoopArray::Home::kMemory || !in_memory_.insert(touch).second) continue;
      barriers_.order_memory |=
          std::ranges::any_of(in_memory_, [&](const auto& other) { return conflict(other, touch); });
    }
    if (barriers_.before.contains(&instruction)) open.clear();
    open.insert(next.begin(), next.end());
    return op_class(instruction.op) == OpClass::kControl ? walk_regions(instruction, open) : open;
  }

  Touches walk(const Computation& computation, Touches open) {
    for (const auto& instruction : computation.instructions) open = walk(*instruction, std::move(open));
    return open;
  }

  Touches walk_regions(const Instruction& control, const Touches& before) {
    Touches after;
    if (control.op == Op::kCase) {
      for (const auto& branch : control.regions) after.merge(walk(*branch, before));
      return after;
    }
    // A branch may skip a round's barriers, so what is open can grow for several rounds.
    for (Touches at_test = before;;) {
      after = walk(*control.regions[0], at_test);
      const size_t known = at_test.size();
      at_test.merge(walk(*control.regions[1], after));
      if (at_test.size() == known) return after;
    }
  }

  const StepTouches& touches_;
  Touches in_memory_;
  LoopBarriers barriers_;
};

}  // namespace

LoopBarriers place_barriers(const std::vector<const Instruction*>& instructions, const StepTouches& touches) {
  return BarrierPlacer(touches).run(instructions);
}

}  // namespace pumice
