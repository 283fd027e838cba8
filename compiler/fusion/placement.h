// The first step of fusion: which values are stored in memory, and which are computed where they are used.
#pragma once

#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/device_info.h"
#include "graph/graph.h"

namespace pumice {

// One way in which a kernel reads a value. Code for an inlined value is written once for each.
struct Read {
  int root = 0;            // The position of the kernel's stored instruction.
  int map = 0;             // Equal for equal index maps. 0: the element at the offset being written.
  int repeats = 1;         // How often each element is read, as through a broadcast. Cut short where that is many.
  bool in_matmul = false;  // On the way into a matmul's inner loop.
  auto operator<=>(const Read&) const = default;
};

// A stored elementwise operation, mover or source, and each hero, is the root of a kernel. A reshape or a source
// can be both stored and inlined; a stored reshape only names its operand's memory.
struct Placement {
  bool stored = false;
  bool inlined = false;
  bool is_root = false;
  bool stands_alone = false;  // A product for a vendor's library: nothing is fused before or after it.
  std::vector<Read> reads;
};

class Placements {
 public:
  Placements(const Computation& computation, const DeviceInfo& device);

  const DeviceInfo& device() const { return device_; }
  int position(const Instruction* instruction) const { return positions_.at(instruction); }
  const Placement& at(int position) const { return placements_[position]; }

 private:
  // What computing a value from memory takes, were nothing more stored on the way.
  struct Recipe {
    int cost = 0;
    Values leaves;              // The arrays that it reads. Cut short where they are too many to matter.
    int latest = -1;            // The position of the last leaf.
    bool follows_hero = false;  // That leaf is a hero whose kernel could write this value at no cost.
    Values products;            // Those of its leaves that are, cut short by their own number.
  };

  const Instruction& instruction(int position) const { return *computation_.instructions[position]; }
  void survey();
  std::set<int> own_operands(const Instruction& user) const;  // Those that it alone uses, and could inline.
  Recipe recipe_for(const Instruction& instruction) const;
  void place(int position);
  bool should_inline(int position) const;
  bool outlives_its_source(int position) const;
  int note_loads(const Instruction& user, int root);  // Gives what they add to the size of the root's kernel.
  void count_with_terms(int position, int root);
  void add_reads(Value operand, const std::vector<Read>& reads);

  const Computation& computation_;
  const DeviceInfo& device_;
  int recompute_budget_;
  std::unordered_map<const Instruction*, int> positions_;
  std::vector<Placement> placements_;
  std::vector<Recipe> recipes_;
  std::vector<int> kernel_sizes_;                              // By root.
  std::unordered_map<int, std::unordered_set<Value>> loaded_;  // By root: arrays, and the parts of them that it reads.
  std::vector<int> users_;
  std::vector<int> term_weights_;                 // Of an instruction with all that only it needs.
  std::unordered_set<int> counted_early_;         // In their users' kernels.
  std::unordered_map<Value, int> first_updates_;  // The position of the first instruction that overwrites a value.
  int map_count_ = 1;
};

// How many of its first operands an instruction overwrites.
int updated_operand_count(const Instruction& instruction);

// A matmul or a convolution.
bool is_product(Op op);

// Whether elementwise operations can be fused after it.
bool takes_epilogue(Op op);

// What an instruction adds to the size of a kernel, and the most that one kernel takes. The limit bounds the
// drivers' compile time, the emitter's recursion and the steps of the maths library's loops.
int kernel_weight(const Instruction& instruction);
constexpr int kMostKernelWeight = 600;

}  // namespace pumice
