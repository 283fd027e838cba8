// Finds a sharding for every array of a program from the few that it is written with.
#pragma once

#include <unordered_map>

#include "compiler/partition/factors.h"

namespace pumice::partition {

// Whether it is cheap to make in whatever sharding each of its users wants, and so has none of its own.
bool is_made_on_demand(const Instruction& instruction);

// Axes only ever join a sharding, and only pass between dimensions that share a factor.
class Propagation {
 public:
  explicit Propagation(const Module& module);  // Which has no calls.

  const Sharding& of(Value value) const { return variables_[numbers_.at(value)].sharding; }
  const Sharding& of_result(size_t number) const { return variables_[results_[number]].sharding; }
  const Sharding& entering(const Instruction& enter) const { return variables_[entering_.at(&enter)].sharding; }

 private:
  struct Variable : ShardingRequest {
    Dims sizes;
    bool is_requested = false;
  };

  // Where axes compete for an array, those that come through an earlier phase win.
  enum class Phase : uint8_t { kKeepsElements, kOthers, kBroadcastsForward };

  struct Link {
    Factors factors;
    std::vector<int> variables;  // For each of its arrays.
    Phase phase = Phase::kKeepsElements;
    bool is_broadcast = false;
    bool prefers_last_operand = false;
  };

  int add_variable(const Shape& shape);
  int add_variable(const Shape& shape, const ShardingRequest& request);
  void link(int from, int to);
  void link_computation(const Computation& computation);
  void link_instruction(const Instruction& instruction);
  void link_control(const Instruction& control);
  void link_edge(const Instruction& edge);
  bool spread(const Link& link, Phase phase);
  static bool extend(Variable& variable, size_t dimension, const Axes& wanted);
  static void keep_named_axes(Variable& variable, const ShardingRequest& request, const std::vector<Axes>& mesh_axes);

  std::vector<Variable> variables_;
  std::vector<Link> links_;
  std::unordered_map<Value, int> numbers_;
  std::unordered_map<const Instruction*, int> entering_;
  std::vector<int> results_;
};

}  // namespace pumice::partition
