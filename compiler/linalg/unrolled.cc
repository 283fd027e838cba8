// Cholesky, LU and solves of tiny real matrices as elementwise steps, one for each column. A loop that holds them can
// then still be one kernel. Each follows its routine's template, in shaders/templates/linalg.
#include "compiler/linalg/algorithms.h"

namespace pumice::linalg {
namespace {

Array entry(Array a, int64_t row, int64_t column) {
  return a.rows(row, row + 1).columns(column, column + 1).reshaped({a.batch()});
}

Array column_of(Array a, int64_t k) { return a.columns(k, k + 1).reshaped({a.batch(), a.rows()}); }
Array row_of(Array a, int64_t k) { return a.rows(k, k + 1).reshaped({a.batch(), a.columns()}); }

// A number for each matrix, or a vector for each, repeated to the dimensions of `like`.
Array everywhere(Array numbers, Array like) { return numbers.spread(like.dims(), {0}); }
Array in_each_column(Array vectors, Array like) { return vectors.spread(like.dims(), {0, kRows}); }
Array in_each_row(Array vectors, Array like) { return vectors.spread(like.dims(), {0, kColumns}); }

Array over(Array a, Array b) { return a.with(Op::kDivide, b); }

Array compared_with(Array a, int64_t dimension, Direction direction, int64_t k) {
  const Array index = a.index(dimension);
  return index.compared(direction, index.filled(static_cast<double>(k)));
}
Array is_at(Array a, int64_t dimension, int64_t k) { return compared_with(a, dimension, Direction::kEq, k); }
Array is_past(Array a, int64_t dimension, int64_t k) { return compared_with(a, dimension, Direction::kGt, k); }

// The first of the largest in column k, from row k down. A NaN never wins.
Array pivot_row(Array a, int64_t k) {
  Array largest = a.filled(-1, {a.batch()});
  Array row = largest.index(0).filled(static_cast<double>(k));
  for (int64_t i = k; i < a.rows(); ++i) {
    const Array size = entry(a, i, k).map(Op::kAbs), wins = largest < size;
    row = select(wins, row.filled(static_cast<double>(i)), row);
    largest = select(wins, size, largest);
  }
  return row.stored();
}

}  // namespace

Array unrolled_cholesky(Array a) {
  for (int64_t k = 0; k + 1 < a.rows(); ++k) {
    const Array column = column_of(a, k), weights = over(column, everywhere(entry(a, k, k), column));
    a = select(is_past(a, kColumns, k), a - in_each_column(column, a) * in_each_row(weights, a), a).stored();
  }
  const Array squares = a.diagonal(), roots = in_each_row(squares.map(Op::kSqrt), a);
  const Array rows = a.index(kRows), columns = a.index(kColumns);
  const Array factor = select(columns < rows, over(a, roots), select(rows < columns, a.filled(0), roots));
  const Array failures = select(squares.filled(0) < squares, squares.filled(0), squares.filled(1));
  const Array has_failed = failures.reshaped({a.batch(), a.rows(), 1}).largest_parts().to(DType::kBool);
  return select(everywhere(has_failed, a), a.filled_with_nan(), factor);
}

Array unrolled_solve_lower(Array lower, Array b, bool unit_diagonal) {
  for (int64_t k = 0; k < lower.rows(); ++k) {
    const Array row = row_of(b, k);
    const Array x = in_each_row(unit_diagonal ? row : over(row, everywhere(entry(lower, k, k), row)), b);
    const Array rest = b - in_each_column(column_of(lower, k), b) * x;
    b = select(is_past(b, kRows, k), rest, select(is_at(b, kRows, k), x, b)).stored();
  }
  return b;
}

Arrays unrolled_lu(Array a) {
  const Array places = column_of(a, 0).index(kRows);
  Array order = places;
  Arrays pivots;
  for (int64_t k = 0; k < std::min(a.rows(), a.columns()); ++k) {
    const Array row = pivot_row(a, k), lower = everywhere(row, places), upper = places.filled(static_cast<double>(k));
    const Array sources = select(equal(places, upper), lower, select(equal(places, lower), upper, places));
    pivots.push_back(row.reshaped({a.batch(), 1}));
    order = order.rows_at(sources).stored();
    a = a.rows_at(sources).stored();

    const Array column = column_of(a, k), pivot = everywhere(entry(a, k, k), column);
    const Array weights = in_each_column(select(equal(pivot, pivot.filled(0)), column, over(column, pivot)), a);
    const Array rest = a - weights * in_each_row(row_of(a, k), a);
    const Array below = select(is_past(a, kColumns, k), rest, select(is_at(a, kColumns, k), weights, a));
    a = select(is_past(a, kRows, k), below, a).stored();
  }
  return {a, join(kRows, pivots), order};
}

}  // namespace pumice::linalg
