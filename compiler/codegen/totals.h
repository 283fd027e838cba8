// The running totals of a product or of sibling reductions, for kernels that are written whole and not from a template.
#pragma once

#include "compiler/codegen/emitter.h"

namespace pumice {

using Variables = std::vector<std::string>;  // One for each array that is reduced.

// Neighbouring threads that share the terms of one total.
struct Team {
  int lanes = 1;
  int shuffle_lanes = 1;  // Those that are in one subgroup.
  int group_size = 1;
};

class Totals {
 public:
  // `name` is theirs alone in the kernel.
  Totals(std::vector<const Instruction*> heroes, std::string name);

  Variables variables(int64_t copy) const;
  std::string declare(int64_t copy) const;
  // All values are read before any variable is written.
  void assign(CodeBlock& block, const Variables& variables, Variables values, std::string_view condition = "") const;

  // Takes term number `term` of result number `task` into `totals`, where `condition` holds. A reduction starts from
  // its first term, so that it uses its initial value only once: `is_first` is "true", "false" or a test.
  void take_terms(Emitter& emitter, const Variables& totals, const Index& task, const std::vector<Index>& terms,
                  std::string_view condition, std::string_view is_first) const;

  // Gives each lane the team's totals. The kernel's variable `thread` is the thread's index, and all threads take part.
  void join(Emitter& emitter, const Variables& totals, const Team& team) const;
  std::string shared_declarations(const Team& team) const;
  int64_t shared_bytes(const Team& team) const;

  // Combines the initial values with `totals`, and makes that the heroes' results at `task`.
  void finish(Emitter& emitter, const Variables& totals) const;
  void bind(Emitter& emitter, const Variables& totals, const Index& task) const;

 private:
  struct Field {
    Value result;
    DType dtype;
  };

  bool is_product() const { return heroes_[0]->op == Op::kDotGeneral; }
  std::string add_product(CodeBlock& block, const std::string& a, const std::string& b, const std::string& c) const;
  Variables combine(Emitter& emitter, const Variables& a, const Variables& b) const;
  Variables factors(Emitter& emitter, const Index& task, const Index& term) const;
  Variables reduced_elements(Emitter& emitter, const Index& task, const Index& term) const;
  Variables combine_terms(Emitter& emitter, const Index& task, std::span<const Index> terms) const;
  Variables shared_places(const std::string& index) const;
  void join_subgroups(Emitter& emitter, const Variables& totals, const Team& team) const;

  std::vector<const Instruction*> heroes_;
  std::string name_;
  std::vector<Field> fields_;
};

}  // namespace pumice
