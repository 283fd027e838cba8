// Sizes for reduce_simd.kernel.
#include <algorithm>

#include "compiler/codegen/reduction.h"
#include "compiler/codegen/sizing.h"
#include "compiler/passes/regions.h"

namespace pumice {
namespace {

// A smaller reduction takes no longer than its launch, and a plain kernel compiles sooner.
constexpr int64_t kFewestSimdTerms = 1 << 14;
// A turn of a loop costs the driver some 60 cycles, so it takes many loads, unless the arithmetic around them is long.
constexpr int64_t kMostLoadsInTurn = 32, kMostCostOfTurn = 512;
constexpr int kMostColumnRuns = 4, kMostRowSteps = 16;
// Groups sweep across this many rows of a wide array at a time, so that what one leaves of a cache line or a page is
// still there for the next.
constexpr int64_t kSweptRows = 128, kNarrowLine = 64;
constexpr int64_t kShortestSimdRow = 32, kLongestRowPart = 1 << 15;
constexpr int64_t kMostTurnsInPart = 1024;  // Keeps rounding errors small.

// The trailing ones of `listed` that are neighbours among all the dimensions, but for those of size 1.
Dims inner_dims(const Dims& listed, const Dims& sizes) {
  auto first = listed.end();
  const auto adjoins = [&](int64_t outer, int64_t inner) {
    return std::all_of(sizes.begin() + outer + 1, sizes.begin() + inner, [](int64_t size) { return size == 1; });
  };
  while (first != listed.begin() &&
         (product(pick(sizes, Dims(first, listed.end()))) == 1 || adjoins(first[-1], *first))) {
    --first;
  }
  return {first, listed.end()};
}

// Divides `size` where a number near `limit` does, so that a turn needs no division to find its terms.
int steps_within(int64_t size, int64_t limit) {
  for (int64_t steps = limit; 2 * steps >= limit; --steps) {
    if (size % steps == 0) return static_cast<int>(steps);
  }
  return static_cast<int>(limit);
}

// The fields are the template's definitions.
struct SimdReduction {
  SimdReduction(const Reduction& reduction, int lanes) {
    const Dims& sizes = reduction.inputs[0].dims();
    row_wise = reduction.row_wise && reduction.reduced() >= kShortestSimdRow;
    if (!row_wise) line_dims = inner_dims(reduction.kept_dims, sizes);
    // Short rows are mostly made by broadcasts, which a register that spans two lines would gather.
    if (reduction.row_wise && !line_dims.empty() && sizes[line_dims.back()] >= lanes) line_dims = {line_dims.back()};
    line = product(pick(sizes, line_dims));
    const int64_t cost = fused_cost(reduction.fusion) + 2 * std::ssize(reduction.inputs);
    const int64_t loads = std::clamp<int64_t>(kMostCostOfTurn / cost, 1, kMostLoadsInTurn);
    const int64_t inner_terms = product(pick(sizes, inner_dims(reduction.reduced_dims, sizes)));
    int64_t part_terms = kLongestRowPart;
    if (row_wise) {
      fills_lanes = reduction.commutative && inner_terms >= lanes;
      steps = steps_within(inner_terms / lanes,
                           std::clamp<int64_t>(inner_terms / lanes, 1, std::min<int64_t>(loads, kMostRowSteps)));
      turn_terms = steps * lanes;
    } else {
      fills_lanes = line >= lanes;
      runs = even_piece(ceil_div(line, lanes), static_cast<int>(std::min<int64_t>(loads, kMostColumnRuns)));
      turn_terms = steps = steps_within(inner_terms, std::min(loads / runs, reduction.reduced()));
      part_terms = line > kNarrowLine ? kSweptRows : kLongestRowPart / line;
    }
    const int64_t turns = std::max<int64_t>(reduction.reduced() / turn_terms, 1);
    const int64_t longest = std::clamp<int64_t>(part_terms / turn_terms, 1, kMostTurnsInPart);
    // Two parts or three would not repay the second launch.
    part_turns =
        turns <= std::min(3 * longest, kMostTurnsInPart) ? turns : even_piece(turns, static_cast<int>(longest));
    parts = ceil_div(turns, part_turns);
  }

  Dims line_dims;
  bool row_wise = false, fills_lanes = false;
  int64_t line = 1, part_turns = 1, parts = 1;
  int runs = 1, steps = 1, turn_terms = 1;
};

}  // namespace

std::optional<Partials> start_on_simd_registers(const Reduction& reduction, Launches& emitted) {
  KernelBuilder kernel(reduction.fusion, reduction.device);
  const auto is_plain = [](const Computation* combiner) { return is_elementwise_region(*combiner); };
  const int lanes = kernel.use_simd(reduction.inputs[0].shape().elements() >= kFewestSimdTerms &&
                                    reduction.device.quirks.max_loop_steps == 0 &&
                                    std::ranges::all_of(reduction.combiners, is_plain));
  if (lanes == 0) return std::nullopt;
  const SimdReduction sizes(reduction, lanes);
  if (!sizes.fills_lanes) return std::nullopt;

  const int64_t lines = reduction.kept() / sizes.line;
  kernel.define("ROW_WISE", sizes.row_wise);
  kernel.define_offset("LINES", lines);
  kernel.define_offset("LINE", sizes.line);
  kernel.define_offset("REDUCED", reduction.reduced());
  kernel.define("RUNS", sizes.runs);
  kernel.define("STEPS", sizes.steps);
  kernel.define("PARTS", sizes.parts);
  kernel.define("PART_TURNS", sizes.part_turns);
  const ElementType element = reduction.define_element(kernel);
  if (sizes.row_wise) kernel.shuffle_hook("shuffle_xor", element, "subgroup_shuffle_xor");

  const auto in_lines = [&](const Dims& kept) {
    const auto line_start = kept.end() - std::ssize(sizes.line_dims);
    return std::vector<Dims>{{kept.begin(), line_start}, {line_start, kept.end()}};
  };
  View of_inputs{.axes = in_lines(reduction.kept_dims),
                 .vector_axis = sizes.row_wise ? 2 : 1,
                 .lanes = lanes,
                 .steps = sizes.steps};
  of_inputs.axes.push_back(reduction.reduced_dims);
  kernel.load_hook("load_input", element, reduction.inputs, of_inputs);
  const View of_results{.axes = in_lines(iota_dims(reduction.results[0].shape().rank())),
                        .vector_axis = 1,
                        .lanes = sizes.row_wise ? 0 : lanes,
                        .all_lanes_run = sizes.line % lanes == 0};
  Partials left{sizes.parts, reduction.add_ending(kernel, element, sizes.parts, of_results, emitted)};
  const int64_t groups = lines * ceil_div(sizes.line, int64_t{sizes.runs} * lanes) * sizes.parts;
  emitted.launches.push_back(kernel.finish({"reduce_simd"}, lanes, groups, reduction.work(reduction.reduced())));
  return left;
}

}  // namespace pumice
