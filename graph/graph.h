// The graph: flat SSA with several results and no tuples.
//
// An instruction owns its regions, and a function is cloned for each call, so computations form a tree. A region
// uses nothing from outside but its parameters. There are no use lists: passes walk forward (graph/rewrite.h).
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/attributes.h"
#include "graph/error.h"
#include "graph/op.h"
#include "graph/shape.h"

namespace pumice {

struct Instruction;
class Computation;

// One result of an instruction.
struct Value {
  Instruction* def = nullptr;
  int index = 0;

  const Shape& shape() const;
  DType dtype() const { return shape().dtype; }
  const Dims& dims() const { return shape().dims; }
  Op op() const;
  bool operator==(const Value&) const = default;
};

using Values = std::vector<Value>;

struct SourceLocation {
  std::string scope;  // Such as "jit(step)/attention/dot_general". May be empty, and so may the file.
  std::string file;
  int line = 0;
};

// Where an instruction came from. What a pass derives from it inherits this.
struct Origin {
  std::shared_ptr<const SourceLocation> location;
  int slot = -1;  // Its profile counter, once the profile index is made.
};

struct Instruction {
  Op op = Op::kParameter;
  Values operands;
  std::vector<Shape> shapes;  // One for each result.
  Attributes attributes;
  std::vector<std::unique_ptr<Computation>> regions;
  Origin origin;
  bool has_effects = false;  // Its own or its regions'. It is never removed, merged or reordered.
  Computation* parent = nullptr;

  template <typename T>
  const T& as() const {
    return std::get<T>(attributes);
  }
  template <typename T>
  T& as() {
    return std::get<T>(attributes);
  }
  const Dims& dims_attr() const { return as<DimsAttrs>().dims; }
  const Shape& shape() const { return shapes.front(); }
  Value result(int index = 0) const { return {const_cast<Instruction*>(this), index}; }
  Values results() const;
  Computation& add_region(std::unique_ptr<Computation> region);
};

// Its instructions stand in an order in which they can run: the parameters first, one kReturn last.
class Computation {
 public:
  std::string name;
  Instruction* owner = nullptr;  // Null for the entry.
  std::vector<std::unique_ptr<Instruction>> instructions;
  int slot = -1;  // Its profile counter.

  Instruction& append(std::unique_ptr<Instruction> instruction);
  int parameter_count() const;
  Value parameter(int number) const { return instructions[number]->result(); }
  Values parameters() const;
  Instruction& terminator() const { return *instructions.back(); }
  Values& returned() const { return terminator().operands; }
  std::unique_ptr<Computation> clone() const;
};

// How the caller treats one parameter of the entry computation.
struct Donation {
  bool donated = false;
  std::optional<int> result;  // The result that is meant to take its memory; unset where any may.
};

struct Module {
  std::string name;
  std::unique_ptr<Computation> entry;
  std::vector<Donation> donations;                           // One for each parameter of the entry.
  std::vector<MemorySpace> parameter_spaces, result_spaces;  // Read with space_at().

  // With several partitions, the entry is written for whole arrays until it has been partitioned.
  DeviceGrid grid;
  std::vector<ShardingRequest> parameter_shardings, result_shardings;  // Empty with one partition.
  std::vector<Axes> mesh_axes;                                         // Those that the caller has names for.
};

// A copy with the same operands and cloned regions, in no computation.
std::unique_ptr<Instruction> clone_instruction(const Instruction& instruction);

// Visits `computation` and all that is nested in it, inner ones first.
void for_each_computation(Computation& computation, const std::function<void(Computation&)>& visit);

// The literal, where every element of `value` is one constant, perhaps broadcast or reshaped. Else null.
const Literal* splat_of(Value value);

// The operation of a combiner that does nothing but apply one to its two parameters.
std::optional<Op> lone_operation(const Computation& combiner);

// For messages: "stablehlo.add at model.py:12".
std::string describe(const Instruction& instruction);
std::string describe(std::string_view name, const SourceLocation* location);

template <typename... Args>
[[noreturn]] void fail_at(const Instruction& instruction, Code code, fmt::format_string<Args...> format,
                          Args&&... args) {
  fail(code, "{}: {}", describe(instruction), fmt::format(format, std::forward<Args>(args)...));
}

inline const Shape& Value::shape() const { return def->shapes[index]; }
inline Op Value::op() const { return def->op; }

}  // namespace pumice

template <>
struct std::hash<pumice::Value> {
  size_t operator()(const pumice::Value& value) const noexcept {
    return std::hash<const void*>()(value.def) + static_cast<size_t>(value.index);
  }
};
