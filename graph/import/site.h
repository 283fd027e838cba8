// One operation on its way into the graph, and the parts of the importer that need to see no more than that.
#pragma once

#include "graph/builder.h"
#include "graph/syntax/tree.h"

namespace pumice::importer {

using Regions = std::vector<std::unique_ptr<Computation>>;

constexpr std::string_view kOnlyShardy =
    "of GSPMD's shardings, Pumice reads only the tiles of arguments and results. Leave jax_use_shardy_partitioner on";

// Gives a variable another value for as long as it lives. Reading goes on after an error in a branch that is never
// taken.
template <typename T>
class Overridden {
 public:
  Overridden(T& variable, std::type_identity_t<T> value)
      : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
  Overridden(const Overridden&) = delete;
  ~Overridden() { variable_ = std::move(old_); }

 private:
  T& variable_;
  T old_;
};

struct Site {
  const syntax::Operation& op;
  Builder builder;
  Values operands;            // With tuples flattened.
  std::vector<Shape> shapes;  // Of the results, likewise.
  DeviceGrid grid;

  // These throw where there is no such operand, or not exactly one result.
  Value operand(size_t number) const;
  const Shape& shape() const;
};

Attributes read_attributes(Op op, const Site& site);
MemorySpace space_named(std::string_view memory_kind);
Precision read_precision(const syntax::Operation& op);

// Adds an operation of the graph's own, first making explicit the broadcasts and conversions that StableHLO implies.
Instruction& add_operation(Site& site, Op op, Attributes attributes, Regions regions = {});

// Builds an operation that the graph lacks from those that it has, and gives its results.
using Expander = Values (*)(Site&);
struct NamedExpander {
  std::string_view name;
  Expander expand;
};
std::span<const NamedExpander> formulas();
Expander find_expander(std::string_view name);  // Null if there is none.

// stablehlo.map: applies `body`, which takes scalars, to whole arrays.
Values apply_elementwise(Builder& builder, const Computation& body, const Values& arrays, const Dims& dims);

// Whether `value` is a small expression of constants alone. If so, copy_constant() can rebuild it anywhere.
bool is_constant_expression(Value value);
Value copy_constant(Value value, Computation& destination);

}  // namespace pumice::importer
