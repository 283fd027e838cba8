// Cholesky, LU and solves. The large ones halve their matrices, which leaves all but the blocks to matrix products.
// The halves are copied out, so that those of one size share their kernels.
#include <bit>

#include "compiler/linalg/algorithms.h"

namespace pumice::linalg {
namespace {

constexpr int64_t kColumnsPerSolve = 32;

int64_t first_half(int64_t order) { return static_cast<int64_t>(std::bit_floor<uint64_t>(order - 1)); }

// Columns are independent, so tiles of them join the batch.
Array solve_block(Array lower, Array b, unsigned options) {
  const int64_t batch = b.batch(), n = b.rows();
  if (b.columns() <= kBlock) return run_kernel(Routine::kTriangularSolve, {lower, b}, options)[0];
  const int64_t tiles = ceil_div(b.columns(), kColumnsPerSolve);
  const int64_t width = tiles * kColumnsPerSolve;
  const Array lowers = lower.spread({batch, tiles, n, n}, {0, 2, 3}).reshaped({batch * tiles, n, n});
  const Array tiled = b.padded(kColumns, 0, width - b.columns())
                          .reshaped({batch, n, tiles, kColumnsPerSolve})
                          .permuted({0, 2, 1, 3})
                          .reshaped({batch * tiles, n, kColumnsPerSolve});
  return run_kernel(Routine::kTriangularSolve, {lowers, tiled}, options)[0]
      .reshaped({batch, tiles, n, kColumnsPerSolve})
      .permuted({0, 2, 1, 3})
      .reshaped({batch, n, width})
      .columns(0, b.columns());
}

Array cholesky_by_halves(Array lower) {
  const int64_t n = lower.rows();
  if (n <= kBlock) return run_kernel(Routine::kCholesky, {lower})[0];
  const int64_t h = first_half(n);
  const Array top = cholesky_by_halves(lower.rows(0, h).columns(0, h).stored());
  const Array above = solve_lower(top, lower.rows(h, n).columns(0, h).adjoint().stored(), false).stored();
  const Array below = above.adjoint();
  const Array rest = cholesky_by_halves((lower.rows(h, n).columns(h, n) - matmul(below, above)).stored());
  return join(kRows, {top.padded(kColumns, 0, n - h), join(kColumns, {below, rest})}).stored();
}

}  // namespace

// A block that fails is NaN, and so is all that follows it, down to the last element.
Array cholesky(Array lower) {
  const Array factor = cholesky_by_halves(lower);
  const int64_t n = lower.rows();
  if (n <= kBlock) return factor;
  const Array last = factor.rows(n - 1, n).columns(n - 1, n).real().reshaped({factor.batch()});
  return select(equal(last, last).spread(factor.dims(), {0}), factor, factor.filled_with_nan());
}

Array solve_lower(Array lower, Array b, bool unit_diagonal) {
  const int64_t n = lower.rows();
  if (n <= kBlock) return solve_block(lower, b, unit_diagonal ? kUnitDiagonal : 0u);
  const int64_t h = first_half(n);
  const Array top = solve_lower(lower.rows(0, h).columns(0, h).stored(), b.rows(0, h).stored(), unit_diagonal).stored();
  const Array remainder = b.rows(h, n) - matmul(lower.rows(h, n).columns(0, h).stored(), top);
  const Array bottom = solve_lower(lower.rows(h, n).columns(h, n).stored(), remainder.stored(), unit_diagonal);
  return join(kRows, {top, bottom});
}

// A thread takes one column, and factors the matrix for itself.
Array solve_tridiagonal(const Arrays& diagonals, Array b, bool perturbed) {
  const int64_t batch = b.batch(), n = b.rows(), columns = b.columns();
  Arrays operands;
  for (Array each : diagonals)
    operands.push_back(each.spread({batch, columns, n}, {0, 2}).reshaped({batch * columns, n}));
  operands.push_back(b.transposed().reshaped({batch * columns, n, 1}));
  const Array x = run_kernel(Routine::kTridiagonalSolve, operands, perturbed ? kPerturbed : 0u)[0];
  return x.reshaped({batch, columns, n}).transposed();
}

Arrays lu(Array a) {
  const int64_t m = a.rows(), n = a.columns();
  if (std::min(m, n) <= kBlock) return run_kernel(Routine::kLu, {a});
  const int64_t h = first_half(std::min(m, n));
  const Arrays left = lu(a.columns(0, h));
  const Array corner = left[0].rows(0, h), below = left[0].rows(h, m);
  const Array right = a.columns(h, n).rows_at(left[2]).stored();
  const Array upper = solve_lower(corner.stored(), right.rows(0, h).stored(), true).stored();
  const Arrays rest = lu(right.rows(h, m) - matmul(below, upper));
  return {join(kRows, {join(kColumns, {corner, upper}), join(kColumns, {below.rows_at(rest[2]), rest[0]})}).stored(),
          join(kRows, {left[1], rest[1] + rest[1].filled(static_cast<double>(h))}),
          join(kRows, {left[2].rows(0, h), left[2].rows(h, m).rows_at(rest[2])})};
}

}  // namespace pumice::linalg
