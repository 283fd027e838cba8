// Index arithmetic, simplified as it is built, so that chains of movers cost no division that they can avoid and
// neighbouring elements can be seen to be neighbours.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "graph/shape.h"

namespace pumice {

// constant + the sum of factor * atom, over the atoms of one IndexAlgebra.
struct Index {
  struct Term {
    int atom = 0;
    int64_t factor = 0;
    auto operator<=>(const Term&) const = default;
  };
  std::vector<Term> terms;  // By ascending atom, with no zero factor.
  int64_t constant = 0;

  bool is_constant() const { return terms.empty(); }
  bool steps_by(int64_t multiple) const;  // Whether every factor is a multiple of it.
  auto operator<=>(const Index&) const = default;
};

Index operator+(const Index& a, const Index& b);
Index operator+(Index index, int64_t offset);
Index operator*(Index index, int64_t factor);

// A number in [0, extent) that is no linear function of others.
struct Atom {
  enum class Kind : uint8_t {
    kVariable,  // `name`
    kDigit,     // argument / divisor % extent
    kConfined,  // argument, where that is in range
  };
  Kind kind = Kind::kVariable;
  int64_t extent = 1;
  std::string name;
  Index argument;
  int64_t divisor = 1;
  auto operator<=>(const Atom&) const = default;
};

class IndexAlgebra {
 public:
  Index variable(std::string name, int64_t extent);

  // For an x that is never negative.
  Index divide(const Index& x, int64_t divisor);
  Index modulo(const Index& x, int64_t modulus);

  // x where it lies in [0, extent), and elsewhere some other number that does.
  Index confine(const Index& x, int64_t extent);

  std::vector<Index> unflatten(const Index& offset, const Dims& dims);
  Index flatten(const std::vector<Index>& position, const Dims& dims);
  // Each index counts through the dimensions that its axis lists, major first. The others are at 0.
  Index flatten_axes(const std::vector<Index>& indices, const std::vector<Dims>& axes, const Dims& dims);

  // Bounds, which need not be reached.
  int64_t lowest(const Index& x) const;
  int64_t highest(const Index& x) const;

  const Atom& atom(int id) const { return atoms_[id]; }
  bool wraps(const Atom& digit) const;  // Whether its modulo does anything.

 private:
  // x = quotient * unit + rest, where the rest is never negative.
  struct Split {
    Index quotient, rest;
    int64_t unit = 1;
  };
  Split split(const Index& x, int64_t unit) const;
  // A split by the largest divisor of `size` that leaves a rest below it. Its unit is 1 where there is none.
  Split split_exactly(const Index& x, int64_t size) const;

  Index intern(Atom atom);
  Index digit(Index argument, int64_t divisor, int64_t extent);
  const Atom* as_digit(const Index& x) const;
  Index join_digits(Index x);

  std::vector<Atom> atoms_;
  std::map<Atom, int> ids_;
};

}  // namespace pumice
