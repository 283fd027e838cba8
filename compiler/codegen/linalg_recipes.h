// What each template of shaders/templates/linalg needs: its arrays, its phases and how long they take.
#pragma once

#include "graph/linalg.h"

namespace pumice::linalg {

// A matrix of working memory, or with no columns a vector.
struct WorkArray {
  std::string_view name;
  Entry entry = Entry::kScalar;
  int64_t rows = 1, columns = 0;
};

// Upper bounds for one step, and for begin or finish, from which the turns of a thread's loops follow.
struct Passes {
  int64_t matrix = 1;  // Over the matrix, shared among all threads.
  int64_t line = 0;    // Over a row or column, shared among one team.
  int64_t column = 0;  // Over the matrix, with a thread for each column.
  int64_t serial = 0;  // Over a row or column, by each thread.
};

struct Recipe {
  std::vector<std::string_view> shared_templates;
  int64_t rows = 0, columns = 0;  // Of the matrix that it works on.
  std::vector<WorkArray> arrays;
  int64_t steps = 0;
  Passes passes;
  // A letter for each phase: w where it is wide, and t where it takes one team. Empty where only one team can do it
  // all.
  std::string_view step_phases;
  std::string_view begin_phases = "w", finish_phases = "w";
  int64_t partial_sums = 0;     // The columns of the array `partial`, which has a row for each chunk.
  int64_t top = 0;              // For jacobi.kernel.
  int64_t pivots = 1;           // In a step of elimination.kernel.
  bool is_serial = false;       // It takes one thread.
  bool loads_by_lanes = false;  // It calls get_in_row and get_in_column, of walks.kernel.
};

// Unset where the routine has no template.
std::optional<Recipe> recipe_for(Routine routine, const Sizes& sizes);

}  // namespace pumice::linalg
