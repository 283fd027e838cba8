#include "compiler/codegen/lanes.h"

#include <algorithm>

namespace pumice {

Index LaneAlgebra::start_lanes(int count, bool all_run) {
  count_ = count;
  all_run_ = all_run;
  return lane_ = variable("SIMD_LANE", count);
}

Index LaneAlgebra::common_variable(std::string name, int64_t extent) {
  Index index = variable(std::move(name), extent);
  for (const Index::Term& term : index.terms) common_.insert(term.atom);
  return index;
}

Index LaneAlgebra::unrolled_variable(std::string name, int64_t extent) {
  Index index = common_variable(std::move(name), extent);
  for (const Index::Term& term : index.terms) unrolled_.insert(term.atom);
  return index;
}

bool LaneAlgebra::depends_only_on(const Index& index, const std::set<int>& variables) const {
  return std::ranges::all_of(index.terms, [&](const Index::Term& term) {
    const Atom& part = atom(term.atom);
    return part.kind == Atom::Kind::kVariable ? variables.contains(term.atom)
                                              : depends_only_on(part.argument, variables);
  });
}

std::optional<int64_t> LaneAlgebra::stride_of(const Index& index) const {
  if (count_ == 0) return std::nullopt;
  const auto term = std::ranges::find(index.terms, lane_.terms[0].atom, &Index::Term::atom);
  const int64_t stride = term == index.terms.end() ? 0 : term->factor;
  return is_common(index + lane_ * -stride) ? std::optional(stride) : std::nullopt;
}

std::optional<LaneRun> LaneAlgebra::run_of(const Index& index) const {
  const std::optional<int64_t> stride = stride_of(index);
  if (!stride || *stride < 0) return std::nullopt;
  const Index start = index + lane_ * -*stride;
  LaneRun run{.fixed = {.constant = start.constant}, .stride = *stride};
  for (const Index::Term& term : start.terms) {
    (depends_only_on({{term}}, unrolled_) ? run.fixed : run.common).terms.push_back(term);
  }
  // Runs that overlap would share single loads, and the driver would then merge none of them.
  if (const int64_t skew = start.constant % count_; *stride == 1 && skew > 0) {
    run.common.constant = skew;
    run.fixed.constant -= skew;
  }
  return lowest(run.common) >= 0 && lowest(run.fixed) >= 0 ? run : LaneRun{start, {}, *stride};
}

}  // namespace pumice
