// Writes the statements that compute single elements of a fused graph. Movers become index arithmetic.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/codegen/block.h"
#include "graph/graph.h"

namespace pumice {

class Emitter {
 public:
  // Gives the variable that holds an element of a parameter of the fusion's region.
  using ReadParameter = std::function<std::string(CodeBlock& block, Value parameter, const Index& offset)>;

  explicit Emitter(ReadParameter read_parameter, bool wide_offsets = false)
      : read_parameter_(std::move(read_parameter)), block_(wide_offsets) {}

  CodeBlock& block() { return block_; }
  LaneAlgebra& algebra() { return block_.algebra(); }

  // A variable or literal that holds the element at a row-major offset, which must be in range.
  std::string element(Value value, const Index& offset);

  // For elements that the template computes: a hero's results, a combiner's parameters.
  void bind(Value value, const Index& offset, std::string variable);

  std::string convert(DType from, DType to, const std::string& variable);

  // The start of a dynamic slice: the integer at `offset` of `starts`, clamped to [0, highest].
  Index clamped_start(Value starts, const Index& offset, int64_t highest);

  // Where a dynamic_update_slice puts the element at `offset` of its update.
  Index updated_offset(const Instruction& update_slice, const Index& offset);

  // What a region of scalars gives for these arguments.
  std::vector<std::string> apply(const Computation& region, const std::vector<std::string>& arguments);

 private:
  using Position = std::vector<Index>;
  using Key = std::tuple<int, int, Index>;

  Key key(Value value, const Index& offset);
  std::string compute(Value value, const Index& offset);
  std::string move(const Instruction& mover, Position position);
  std::string element_at(Value value, const Position& position);
  std::string element_at_edge(Value source, Position confined, const Position& wanted);
  std::string iota(const Instruction& instruction, const Index& offset);
  std::string pad(const Instruction& instruction, Position position);
  std::string concatenate(const Instruction& instruction, const Position& position);
  std::string gather(const Instruction& instruction, const Position& position);

  // emitter_regions.cc
  using Array = std::vector<std::string>;
  using Arrays = std::vector<Array>;
  std::string element_in_registers(Value value, const Index& offset);
  Arrays whole(std::span<const Value> values);
  Arrays call(const Computation& region, const Arrays& arguments);
  Arrays declare_all(const std::vector<Shape>& shapes, Arrays values);
  void assign_all(const std::vector<Shape>& shapes, const Arrays& variables, const Arrays& values);
  Arrays unroll(const Instruction& instruction);
  Arrays unroll_case(const Instruction& instruction);
  Arrays unroll_while(const Instruction& loop);
  Arrays unroll_reduce(const Instruction& reduce);
  Array unroll_dot(const Instruction& dot);

  // Whether x lies in [0, extent), as a literal where that is known.
  std::string in_range(const Index& x, int64_t extent);

  ReadParameter read_parameter_;
  CodeBlock block_;
  int64_t evaluations_ = 0;
  // Instructions are numbered as they are met, so that the text depends on no address.
  std::unordered_map<const Instruction*, int> numbers_;
  std::map<Key, std::string> elements_;
  std::unordered_map<Value, Array> arrays_;
  std::map<std::pair<std::string, int64_t>, Index> starts_;
};

}  // namespace pumice
