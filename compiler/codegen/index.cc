#include "compiler/codegen/index.h"

#include <algorithm>
#include <numeric>

namespace pumice {
namespace {

int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

Index single_term(Index::Term term) { return {{term}, 0}; }

}  // namespace

bool Index::steps_by(int64_t multiple) const {
  return std::ranges::all_of(terms, [&](const Term& term) { return term.factor % multiple == 0; });
}

Index operator+(const Index& a, const Index& b) {
  Index sum{a.terms, a.constant + b.constant};
  for (const Index::Term& term : b.terms) {
    const auto place = std::ranges::lower_bound(sum.terms, term.atom, {}, &Index::Term::atom);
    if (place == sum.terms.end() || place->atom != term.atom) {
      sum.terms.insert(place, term);
    } else if ((place->factor += term.factor) == 0) {
      sum.terms.erase(place);
    }
  }
  return sum;
}

Index operator+(Index index, int64_t offset) {
  index.constant += offset;
  return index;
}

Index operator*(Index index, int64_t factor) {
  if (factor == 0) return {};
  for (Index::Term& term : index.terms) term.factor *= factor;
  index.constant *= factor;
  return index;
}

int64_t IndexAlgebra::lowest(const Index& x) const { return -highest(x * -1); }

int64_t IndexAlgebra::highest(const Index& x) const {
  int64_t bound = x.constant;
  for (const auto& [id, factor] : x.terms) bound += std::max<int64_t>(factor, 0) * (atoms_[id].extent - 1);
  return bound;
}

bool IndexAlgebra::wraps(const Atom& digit) const { return highest(digit.argument) / digit.divisor >= digit.extent; }

Index IndexAlgebra::intern(Atom atom) {
  if (atom.extent <= 1) return {};
  const auto [entry, added] = ids_.emplace(atom, static_cast<int>(atoms_.size()));
  if (added) atoms_.push_back(std::move(atom));
  return single_term({entry->second, 1});
}

Index IndexAlgebra::variable(std::string name, int64_t extent) {
  return intern({.kind = Atom::Kind::kVariable, .extent = extent, .name = std::move(name)});
}

Index IndexAlgebra::digit(Index argument, int64_t divisor, int64_t extent) {
  const int64_t reached = highest(argument) / divisor + 1;
  if (divisor == 1 && reached <= extent) return argument;
  return intern({Atom::Kind::kDigit, std::min(extent, reached), "", std::move(argument), divisor});
}

const Atom* IndexAlgebra::as_digit(const Index& x) const {
  if (x.terms.size() != 1 || x.terms[0].factor != 1 || x.constant != 0) return nullptr;
  const Atom& only = atoms_[x.terms[0].atom];
  return only.kind == Atom::Kind::kDigit ? &only : nullptr;
}

IndexAlgebra::Split IndexAlgebra::split(const Index& x, int64_t unit) const {
  Split parts{.unit = unit};
  for (const auto& [id, factor] : x.terms) {
    if (factor % unit == 0) {
      parts.quotient.terms.push_back({id, factor / unit});
    } else {
      parts.rest.terms.push_back({id, factor});
    }
  }
  parts.quotient.constant = floor_div(lowest(parts.rest) + x.constant, unit);
  parts.rest.constant = x.constant - parts.quotient.constant * unit;
  return parts;
}

IndexAlgebra::Split IndexAlgebra::split_exactly(const Index& x, int64_t size) const {
  Dims factors;
  for (const Index::Term& term : x.terms) factors.push_back(std::abs(term.factor));
  std::ranges::sort(factors, std::greater<>());
  int64_t unit = size;
  for (int64_t factor : factors) {
    unit = std::gcd(unit, factor);
    if (Split parts = split(x, unit); highest(parts.rest) < unit) return parts;
  }
  return split(x, 1);
}

Index IndexAlgebra::divide(const Index& x, int64_t divisor) {
  const auto [whole, rest, unit] = split(x, divisor);
  if (highest(rest) < divisor) return whole;
  if (const Split parts = split_exactly(rest, divisor); parts.unit > 1) {
    return whole + divide(parts.quotient, divisor / parts.unit);
  }
  if (const Atom* inner = as_digit(rest); inner && (!wraps(*inner) || inner->extent % divisor == 0)) {
    return whole + digit(inner->argument, inner->divisor * divisor, ceil_div(inner->extent, divisor));
  }
  return whole + digit(rest, divisor, highest(rest) / divisor + 1);
}

Index IndexAlgebra::modulo(const Index& x, int64_t modulus) {
  Index rest = split(x, modulus).rest;
  if (highest(rest) < modulus) return rest;
  if (const Split parts = split_exactly(rest, modulus); parts.unit > 1) {
    return modulo(parts.quotient, modulus / parts.unit) * parts.unit + parts.rest;
  }
  if (const Atom* inner = as_digit(rest); inner && (!wraps(*inner) || inner->extent % modulus == 0)) {
    return digit(inner->argument, inner->divisor, modulus);
  }
  return digit(std::move(rest), 1, modulus);
}

Index IndexAlgebra::confine(const Index& x, int64_t extent) {
  if (lowest(x) >= 0 && highest(x) < extent) return x;
  if (highest(x) < 0 || lowest(x) >= extent) return {};
  // Confining whole vectors keeps their elements next to each other.
  if (const Split parts = split_exactly(x, extent); parts.unit > 1) {
    return confine(parts.quotient, extent / parts.unit) * parts.unit + parts.rest;
  }
  return intern({.kind = Atom::Kind::kConfined, .extent = extent, .argument = x});
}

std::vector<Index> IndexAlgebra::unflatten(const Index& offset, const Dims& dims) {
  const Dims strides = row_major_strides(dims);
  std::vector<Index> position;
  for (size_t d = 0; d < dims.size(); ++d) position.push_back(modulo(divide(offset, strides[d]), dims[d]));
  return position;
}

Index IndexAlgebra::flatten(const std::vector<Index>& position, const Dims& dims) {
  const Dims strides = row_major_strides(dims);
  Index offset;
  for (size_t d = 0; d < dims.size(); ++d) offset = offset + position[d] * strides[d];
  return join_digits(std::move(offset));
}

Index IndexAlgebra::flatten_axes(const std::vector<Index>& indices, const std::vector<Dims>& axes, const Dims& dims) {
  std::vector<Index> position(dims.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const std::vector<Index> digits = unflatten(indices[axis], pick(dims, axes[axis]));
    for (size_t k = 0; k < digits.size(); ++k) position[axes[axis][k]] = digits[k];
  }
  return flatten(position, dims);
}

// Undoes unflatten where neighbouring digits of one number kept their relative weights.
Index IndexAlgebra::join_digits(Index x) {
  for (const Index::Term low : x.terms) {
    for (const Index::Term high : x.terms) {
      const Atom& a = atoms_[low.atom];
      const Atom& b = atoms_[high.atom];
      if (a.kind == Atom::Kind::kDigit && b.kind == Atom::Kind::kDigit && b.divisor == a.divisor * a.extent &&
          high.factor == low.factor * a.extent && a.argument == b.argument) {
        const Index joined = digit(a.argument, a.divisor, a.extent * b.extent) * low.factor;
        return join_digits(x + (single_term(low) + single_term(high)) * -1 + joined);
      }
    }
  }
  return x;
}

}  // namespace pumice
