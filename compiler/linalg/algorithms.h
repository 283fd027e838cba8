// Linear algebra as graphs of kernels and matrix products. Results stand in the order of graph/linalg.cc.
// Unless a comment says otherwise, no operand is empty.
#pragma once

#include "compiler/linalg/array.h"

namespace pumice::linalg {

// The largest order that one kernel takes, and the width of a panel.
constexpr int64_t kBlock = 64;

// elimination.cc
Array cholesky(Array lower);
Array solve_lower(Array lower, Array b, bool unit_diagonal);
Array solve_tridiagonal(const Arrays& diagonals, Array b, bool perturbed);
Arrays lu(Array a);

// unrolled.cc, for real matrices
Array unrolled_cholesky(Array lower);
Array unrolled_solve_lower(Array lower, Array b, bool unit_diagonal);
Arrays unrolled_lu(Array a);

// householder.cc
Arrays qr(Array a);
// Q a, or its adjoint's. There may be no taus.
Array apply_reflectors(Array packed, Array taus, Array a, bool adjoint = false);
// Q a, for the reflectors that lie below the first subdiagonal and leave the first row alone.
Array apply_shifted_reflectors(Array packed, Array taus, Array a);
Arrays hessenberg(Array a);
Arrays tridiagonal(Array hermitian);

// The next three give NaN for each matrix that is not finite.

// hermitian.cc
Arrays eigh(Array hermitian);
// Vectors and ascending values of real tridiagonal matrices, whose norms are below `bound`.
Arrays tridiagonal_eigh(Array diagonal, Array beside, double bound);

// svd.cc
enum class Vectors : uint8_t { kNone, kThin, kSquare };
Arrays svd(Array a, Vectors vectors);

// schur.cc
Arrays schur(Array a, bool with_vectors);
Arrays eig(Array a);

// scaling.cc
// Matrices times the powers of two that bring their largest parts between 1 and 4. One that is not finite becomes zero.
class Scaled {
 public:
  explicit Scaled(Array a);
  Array matrices() const { return matrices_; }

  // For results that grow with the matrices, and for those that do not. Both put the NaNs back.
  Array values(Array scaled) const { return vectors(scaled.scaled(powers_, {0})); }
  Array vectors(Array result) const;

 private:
  Array largest_, powers_, matrices_;
};

}  // namespace pumice::linalg
