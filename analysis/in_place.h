// When an instruction must, or may, write a result over an operand.
#pragma once

#include <bitset>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace pumice {

// The operand that `result` is an update of, and whose memory it must take.
std::optional<int> updated_operand(Value result);

class InPlaceRules {
 public:
  static constexpr int kMostResults = 512;  // Later ones of a fusion take no operand's place.
  using Results = std::bitset<kMostResults>;

  // Whether the instruction's use of `operand` is over, element by element, before it writes `result`: the operand is
  // the updated one, or each element is read solely to write the same element.
  bool allows(Value result, int operand) const;

 private:
  // For each operand of a fusion, a bit for each result that it reaches; 0 if any of its paths is not elementwise.
  mutable std::unordered_map<const Instruction*, std::vector<Results>> elementwise_reach_;
};

}  // namespace pumice
