#include "compiler/codegen/linalg_recipes.h"

namespace pumice::linalg {
namespace {

using enum Entry;

// Convergence is quadratic, and takes under half of these.
constexpr int64_t kMostJacobiSweeps = 40;
// A row takes two or three sweeps of the QR iteration and a step to set it aside. A few may take a hundred.
constexpr int64_t kFrancisStepsPerRow = 12, kSpareFrancisSteps = 300;
constexpr int64_t kMostBalancingSweeps = 24;
constexpr int64_t kPivotsInStep = 8;
// One group passes over the lines of all a step's pivots in one launch, which longer lines would overrun.
constexpr int64_t kLongestLineForManyPivots = 1 << 17;

Recipe on_matrix(int64_t rows, int64_t columns, int64_t steps, std::string_view phases, Passes passes,
                 std::vector<WorkArray> arrays = {}) {
  arrays.push_back({"a", kScalar, rows, columns});
  return {{}, rows, columns, std::move(arrays), steps, passes, phases};
}

// The recipe comes with a step for each pivot, and with the passes over lines that one takes.
Recipe with_elimination(Recipe recipe) {
  recipe.shared_templates = {"linalg/elimination"};
  recipe.loads_by_lanes = true;
  const bool has_long_lines = std::max(recipe.rows, recipe.columns) > kLongestLineForManyPivots;
  recipe.pivots = recipe.steps > kPivotsInStep && !has_long_lines ? kPivotsInStep : 1;
  recipe.steps = ceil_div(recipe.steps, recipe.pivots);
  recipe.passes.line *= recipe.pivots;
  return recipe;
}

// `lines` is the most that it reflects at once.
Recipe with_reflectors(Recipe recipe, int64_t lines) {
  recipe.shared_templates = {"linalg/lines", "linalg/reflectors"};
  recipe.loads_by_lanes = true;
  recipe.arrays.push_back({"v", kScalar, recipe.rows});
  recipe.arrays.push_back({"tau"});
  recipe.partial_sums = lines;
  return recipe;
}

Recipe jacobi(int64_t top, int64_t rows_below, int64_t n, Passes passes) {
  const int64_t players = round_up(n, 2);
  Recipe recipe = on_matrix(top + rows_below, players, kMostJacobiSweeps * (players - 1), "", passes,
                            {{"sines", kScalar, players / 2},
                             {"deficits", kReal, players / 2},
                             {"keys", kReal, n},
                             {"places", kIndex, n},
                             {"scale", kReal},
                             {"quiet", kIndex}});
  recipe.shared_templates = {"linalg/jacobi"};
  recipe.top = top;
  return recipe;
}

Recipe merge_eigensystems(int64_t n, DType dtype) {
  // A step for each bit of a root's exponent and significand.
  Recipe recipe{
      .rows = n, .columns = n, .steps = bit_width(dtype), .passes = {.matrix = 0, .line = 2, .column = 3, .serial = 1}};
  recipe.begin_phases = "wwtw";
  recipe.step_phases = "w";
  recipe.finish_phases = "ww";
  for (const char* name :
       {"keys", "sorted", "z", "cosines", "sines", "poles", "weights", "origins", "inner", "outer"}) {
    recipe.arrays.push_back({name, kReal, n});
  }
  for (const char* name : {"rows", "roles", "partners", "following"}) recipe.arrays.push_back({name, kIndex, n});
  recipe.arrays.push_back({"scale", kReal});
  return recipe;
}

}  // namespace

std::optional<Recipe> recipe_for(Routine routine, const Sizes& sizes) {
  const int64_t n = sizes['n'];
  const int64_t m = sizes.letters.contains('m') ? sizes['m'] : n;
  const int64_t k = std::min(m, n);
  Recipe recipe;
  switch (routine) {
    case Routine::kCholesky: return with_elimination(on_matrix(n, n, n, "", {.line = 2}));
    case Routine::kTriangularSolve:
      return with_elimination(on_matrix(n, sizes['p'], n, "", {.line = 1}, {{"lower", kScalar, n, n}}));
    case Routine::kTridiagonalSolve:
      recipe = on_matrix(n, 4, 2 * n, "", {.matrix = 0}, {{"largest", kReal}});
      recipe.is_serial = true;
      return recipe;
    case Routine::kLu: return with_elimination(on_matrix(m, n, k, "tw", {.line = 5}, {{"order", kIndex, m}}));
    case Routine::kPivotsToPermutation: return Recipe{{}, m, 1, {{"order", kIndex, m}}, n, {.matrix = 0, .line = 1}};
    case Routine::kQr: return with_reflectors(on_matrix(m, n, k, "tww", {.matrix = 2, .line = 3}), n);
    case Routine::kPivotedQr:
      return with_reflectors(on_matrix(m, n, k, "wtww", {.matrix = 5, .line = 5}, {{"order", kIndex, n}}), n);
    case Routine::kApplyReflectors:
      return with_reflectors(on_matrix(m, sizes['q'], sizes['r'], "www", {.matrix = 2, .line = 1}), sizes['q']);
    case Routine::kHessenberg: return with_reflectors(on_matrix(n, n, n - 1, "twwww", {.matrix = 4, .line = 3}), n);
    case Routine::kTridiagonal:
      return with_reflectors(on_matrix(n, n, n - 1, "twtw", {.matrix = 2, .line = 5}, {{"u", kScalar, n}}), n);
    case Routine::kBidiagonal: return with_reflectors(on_matrix(n, n, n, "twwtww", {.matrix = 4, .line = 6}), n);
    case Routine::kEigh: return jacobi(round_up(n, 2), n, n, {.line = 1});
    case Routine::kOrthogonaliseColumns: return jacobi(m, sizes['r'], n, {.column = 2});
    case Routine::kMergeEigensystems:
      if (is_complex(sizes.scalar)) return std::nullopt;
      return merge_eigensystems(n, sizes.scalar);
    case Routine::kBalance:
      recipe = on_matrix(n, n, (1 + kMostBalancingSweeps) * n, "", {.matrix = 0, .line = 5, .column = 2},
                         {{"order", kIndex, n}, {"factors", kReal, n}, {"state", kIndex, 3}});
      recipe.shared_templates = {"linalg/lines"};
      return recipe;
    case Routine::kFrancis:
      return on_matrix(n + sizes['r'], n, kFrancisStepsPerRow * n + kSpareFrancisSteps, "",
                       {.matrix = 0, .line = 3, .column = 1, .serial = 3}, {{"state", kIndex, 2}});
    case Routine::kSchurEigenvectors:
      recipe = on_matrix(n, n, n, "w", {.matrix = 0, .column = 3}, {{"x", kScalar, n, n}});
      recipe.begin_phases = "ww";
      return recipe;
    case Routine::kNormaliseColumns: return on_matrix(n, n, 1, "w", {.matrix = 0, .column = 3});
    default: return std::nullopt;
  }
}

}  // namespace pumice::linalg
