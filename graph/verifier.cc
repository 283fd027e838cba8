// The structure of a module. The rules of each operation are in graph/rules/.
#include "graph/verifier.h"

#include <unordered_set>

#include "graph/linalg.h"
#include "graph/rules/checks.h"
#include "graph/rules/rules.h"

namespace pumice {
namespace {

using rules::require;
using Defined = std::unordered_set<const Instruction*>;

// A reducer or a comparator is part of a kernel.
bool runs_as_thunks(const Computation& computation) {
  const Instruction* owner = computation.owner;
  return !owner || (op_class(owner->op) == OpClass::kControl && runs_as_thunks(*owner->parent));
}

void check_place(const Computation& computation, size_t position, const Defined& defined) {
  const Instruction& instruction = *computation.instructions[position];
  require(instruction.parent == &computation, "its parent is not the computation that holds it");
  require(
      instruction.op != Op::kParameter || position == 0 || computation.instructions[position - 1]->op == Op::kParameter,
      "the parameters must come first");
  require((instruction.op == Op::kReturn) == (position + 1 == computation.instructions.size()),
          "a computation must end with its only return");
  require(!instruction.has_effects || !computation.owner || computation.owner->has_effects,
          "it has effects, and the owner of its region has none");
  if (op_class(instruction.op) == OpClass::kTransfer && !runs_as_thunks(computation)) {
    fail(Code::kFailedPrecondition, "channel is used in disallowed computation: a reducer, combiner or comparator");
  }
  require((instruction.op != Op::kMove && instruction.op != Op::kDeviceNumber) || runs_as_thunks(computation),
          "it cannot stand in a reducer or comparator");
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const Value operand = instruction.operands[i];
    require(defined.contains(operand.def), "operand {} is not defined before it in the same computation", i);
    require(operand.index >= 0 && operand.index < operand.def->shapes.size(), "operand {} names no result", i);
  }
  for (const auto& region : instruction.regions) {
    require(region && region->owner == &instruction, "it is not the owner of its region");
    require(!region->instructions.empty(), "its region is empty");
  }
}

template <typename Check>
void blaming(const Instruction& instruction, Check check) {
  try {
    check();
  } catch (const Error& error) {
    fail_at(instruction, error.code(), "{}", error.what());
  }
}

void verify_computation(const Computation& computation) {
  Defined defined(computation.instructions.size());
  for (size_t position = 0; position < computation.instructions.size(); ++position) {
    require(computation.instructions[position] != nullptr, "a computation holds a null instruction");
    const Instruction& instruction = *computation.instructions[position];
    blaming(instruction, [&] { check_place(computation, position, defined); });
    for (const auto& region : instruction.regions) verify_computation(*region);
    blaming(instruction, [&] { check_instruction(instruction); });
    defined.insert(&instruction);
  }
}

void verify_donations(const Module& module) {
  const Values& results = module.entry->returned();
  require(module.donations.size() == module.entry->parameter_count(), "the module has {} donations for {} parameters",
          module.donations.size(), module.entry->parameter_count());
  std::unordered_set<int> taken;
  for (int number = 0; number < module.donations.size(); ++number) {
    const Donation& donation = module.donations[number];
    if (!donation.result) continue;
    const int result = *donation.result;
    require(donation.donated, "parameter {} aliases a result but is not donated", number);
    require(result >= 0 && result < results.size(), "parameter {} aliases a result that does not exist", number);
    require(taken.insert(result).second, "two parameters alias result {}", result);
    // Only the shards need be of one size, which partitioning sees to.
    require(module.grid.partitions > 1 ||
                module.entry->parameter(number).shape().bytes() == results[result].shape().bytes(),
            "parameter {} is not as large as result {}, which it aliases", number, result);
  }
}

}  // namespace

void verify(const Module& module) {
  require(module.entry && !module.entry->owner && !module.entry->instructions.empty(), "the module has no entry");
  verify_computation(*module.entry);
  verify_donations(module);
}

void verify_is_stablehlo(const Module& module) {
  const bool has_peers = module.grid.devices() > 1;
  for_each_computation(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      const Op op = instruction->op;
      const bool is_made_by_importer = op == Op::kParameter || op == Op::kView || op == Op::kNextCount ||
                                       op == Op::kMove || op == Op::kExchange ||
                                       (has_peers && op_class(op) == OpClass::kStructure) ||
                                       (op == Op::kLinalg && linalg::is_public(instruction->as<LinalgAttrs>()));
      if (!is_made_by_importer && op_info(op).name.starts_with("pumice.")) {
        fail_at(*instruction, Code::kInvalidArgument,
                "is the compiler's own. Give the program as it was before compiling");
      }
    }
  });
}

}  // namespace pumice
