// The body of one generated function: straight-line statements, with its memory accesses merged into wide ones.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler/codegen/lanes.h"
#include "graph/dtype.h"

namespace pumice {

class CodeBlock {
 public:
  explicit CodeBlock(bool wide_offsets = false) : wide_offsets_(wide_offsets) {}

  LaneAlgebra& algebra() { return algebra_; }
  bool has_wide_offsets() const { return wide_offsets_; }

  // A literal as wide as an Offset. It wraps around.
  std::string number(int64_t offset) const;

  // Gives the name of a new variable.
  std::string declare(std::string_view type, std::string_view expression);
  void statement(std::string text);

  // What is declared between the two is not to be used afterwards.
  void open_if(std::string_view condition);
  void close_if();
  int branches() const { return scope_count_; }

  // An Offset expression. It wraps around where the index is negative.
  std::string text(const Index& index);

  // A test, or nothing where it always holds.
  std::string is_below(const Index& index, int64_t limit);

  // Whether lanes of a SIMD register can take values from each other here.
  bool lanes_are_in_step() const { return algebra_.all_lanes_run() && scopes_.size() == 1; }

  // Gives the variable that holds the element. Lanes of a SIMD register load as one where their places are evenly
  // apart.
  std::string load(const std::string& address, DType dtype, const Index& offset);
  // Stores are made at the end, after every load.
  void store(const std::string& address, DType dtype, const Index& offset, const std::string& value);
  // Makes those so far here instead, where `condition` holds or is empty.
  void store_now(std::string_view condition);

  // Another lane's `value`, by the prelude's `operation`, such as "subgroup_shuffle_xor".
  std::string shuffle(DType dtype, const std::string& value, std::string_view operation, std::string_view lane);

  // The 32-bit words that the values would fill in memory.
  std::vector<std::string> pack(DType dtype, std::span<const std::string> values) const;

  // How many separate runs of memory the loads touch.
  int load_runs() const;
  // What the loads cost a SIMD register, where one of neighbours costs 1.
  int simd_load_cost() const;

  std::string finish() const;

 private:
  struct Transfer {
    std::string address;
    DType dtype;
    Index offset;
    std::string value;
    int scope = 0;
  };
  // The transfers that one access serves, by their numbers, in the order of memory.
  using Run = std::vector<size_t>;

  static std::vector<Run> merge(const std::vector<Transfer>& transfers);
  void declare_atoms(const Index& index);
  std::string bits(DType dtype, const std::string& value) const;
  std::string print_load(const Run& run) const;
  std::string stored_words(const Run& run) const;
  std::string print_stores(bool in_all_lanes) const;
  std::string print(const Index& index) const;
  std::string print_access(const Transfer& first, size_t count) const;

  struct Scope {
    int id = 0;
    std::set<int> declared_atoms;
  };
  struct Line {
    std::string text;
    std::optional<size_t> load;  // Printed in its place, once its neighbours are known.
  };

  bool wide_offsets_;
  LaneAlgebra algebra_;
  std::vector<Line> lines_;
  std::vector<Transfer> loads_, stores_;
  std::map<std::string, DType> loaded_;  // Variables whose bits are at hand as <name>_bits.
  std::vector<Scope> scopes_{1};
  int scope_count_ = 1;
  int variable_count_ = 0;
};

// One of the runs of `run` elements that cover a row, in SIMD code. The last starts early enough to end with the row,
// so it shares elements with the one before, and must not store those.
class RowPiece {
 public:
  RowPiece(CodeBlock& block, const Index& number, int64_t run, int64_t length);

  const Index& start() const { return start_; }
  // Whether the element at `place` in the piece is this one's to store. Empty where that always holds.
  std::string owns(const Index& place) const;

 private:
  CodeBlock& block_;
  int64_t overlap_;
  Index start_;
  std::string first_owned_;
};

// A loop of a constant count, in the form that every driver runs safely (docs/kernels.md).
std::string counted_loop(std::string_view counter, int64_t count, std::string_view body);

std::string in_braces(const CodeBlock& block);

}  // namespace pumice
