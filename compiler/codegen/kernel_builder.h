// Makes a kernel from a template of shaders/templates, filling its hooks with a fusion's other instructions.
//
// The text is: definitions, `struct Buffers` with the addresses that the hooks need, the hooks, the template, and an
// entry point that calls the template's `void run(Buffers buffers, uint group, uvec4 parameters)`.
// The hooks' indices are of type Offset: uint, or uint64_t where the fusion sees an array that 32 bits do not reach.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/launch.h"

namespace pumice {

class Emitter;

// The fusion's instructions of class kHero: none or one, but for reductions over the same shape and dimensions.
std::vector<const Instruction*> heroes_of(const Instruction& fusion);

// What a map_hook counts through: the result, or the update of a dynamic_update_slice.
const Shape& mapped_shape(const Instruction& fusion);

bool needs_wide_offsets(const Instruction& fusion, const DeviceInfo& device);

// The steps that the fusion's other instructions take for one element.
int64_t fused_cost(const Instruction& fusion);

// How a template addresses an array. Each axis is one index, which flattens the dimensions listed, major first; an
// axis may list none. A hook handles `width` neighbours along `vector_axis`, whose index then counts whole vectors;
// it moves them in wide accesses where their places in memory allow. Indices must be in range, even in a branch that
// the thread does not take: one driver makes such loads all the same.
struct View {
  std::vector<Dims> axes;
  int vector_axis = 0;
  int width = 1;

  // With `lanes`, the indices are common to a SIMD register, and count from the first lane's vector. Each lane takes
  // `registers` vectors, a register's length apart. Along kNoAxis, all take the same element.
  int lanes = 0;
  int registers = 1;
  bool all_lanes_run = true;  // Else the template may call the hook in some alone.
  // With `steps`, the hook has one more index, constant once loops are unrolled, for the call's place along the last
  // axis.
  int steps = 0;

  int elements() const { return width * registers; }
};
constexpr int kNoAxis = -1;

// What a template handles as one element: a register, or for several types a struct with fields v0, v1, ...
struct ElementType {
  std::string name;
  std::vector<DType> dtypes;
};

// What the entry point gives the template, as text.
struct KernelEntry {
  std::string statements;
  std::string before_argument;  // Before each argument's number.
  std::string group = "GROUP_INDEX";
  std::string parameters = "PARAMETERS";
};

class KernelBuilder {
 public:
  KernelBuilder(const Instruction& fusion, const DeviceInfo& device);
  ~KernelBuilder();

  // Makes it a kernel for SIMD registers, where that is wanted and can be, and defines SIMD_KERNEL. Gives their lanes,
  // or 0.
  int use_simd(bool wanted);

  void define(std::string_view name, int64_t number);  // With no suffix, which GLSL's `#if` would refuse.
  void define(std::string_view name, std::string_view text);
  void define_offset(std::string_view name, int64_t number);  // Not for `#if`.
  std::string offset_literal(int64_t number) const;           // It wraps around.
  ElementType element_type(std::string_view name, std::vector<DType> dtypes);

  // void name(Buffers, Offset index..., OUT_ARRAY Element elements[width])
  // Computes `values`, which have equal dimensions, and converts them to the element's types.
  void load_hook(std::string_view name, const ElementType& element, const Values& values, const View& view);

  // void name(Buffers, Offset index..., OUT_ARRAY uint words[width * byte_width / 4])
  // Computes `value` and packs it as it would lie in memory.
  void load_words_hook(std::string_view name, Value value, const View& view);

  // void name(Buffers, Offset index..., Element elements[width])
  // Converts the elements to the types of `values`, the heroes' results, and writes every result of the fusion at that
  // position. Call it once for each position: a result may share its memory with an operand.
  void store_hook(std::string_view name, const ElementType& element, const Values& values, const View& view);

  // void name(Buffers, Offset index)
  // Does all the work of a fusion with no hero, or of a dynamic_update_slice, for neighbouring elements.
  // The view has no axes. With `row_length`, no SIMD register spans two rows of that length, and the index counts
  // calls.
  void map_hook(std::string_view name, const View& view, int64_t row_length = 0);
  int map_load_cost(const View& view, int64_t row_length);  // See CodeBlock::simd_load_cost.

  // The same, for a square tile of the first result, whose sides lie in two of its dimensions.
  // With `lanes`, its side `along` is that of two SIMD registers.
  static constexpr int kTileSide = 4;
  void map_tile_hook(std::string_view name, int64_t across, int64_t along, int lanes);

  // Element name(Element a, Element b)
  // Each region takes its share of a's fields, then of b's, as a reduction's does.
  void combine_hook(std::string_view name, const ElementType& element, const std::vector<const Computation*>& regions);

  // bool name(Element a, Element b)
  // The region takes the fields in pairs, as a sort's does.
  void compare_hook(std::string_view name, const ElementType& element, const Computation& region);

  // Element name(Buffers, Offset offset) and void name(Buffers, Offset offset, Element)
  // Plain accesses to one buffer for each field.
  void read_hook(std::string_view name, const ElementType& element, const std::vector<BufferRef>& buffers);
  void write_hook(std::string_view name, const ElementType& element, const std::vector<BufferRef>& buffers);

  // Element name(Element, uint lane_or_mask), by the prelude's `operation`, such as "subgroup_shuffle_xor".
  void shuffle_hook(std::string_view name, const ElementType& element, std::string_view operation);

  // A hook that the caller has written itself, with emitters that read the operands through `buffers`.
  Emitter emitter();
  void add_function(std::string_view text);

  // For a template that touches memory itself: the buffer's address, as an expression in `buffers`.
  std::string address(const BufferRef& buffer, Access access);
  BufferRef result_buffer(int index) const;

  // Has the hooks read a parameter from outside the fusion in `buffer`.
  void bind(Value parameter, const BufferRef& buffer);
  const BufferRef& source(Value parameter) const;

  // The axis along which neighbours of `values` lie closest in memory, seen through the fused movers.
  int fastest_axis(const Values& values, const std::vector<Dims>& axes) const;

  bool has_wide_offsets() const;

  // An upper bound on the loop steps inside the hooks, for one element. They count towards Quirks::max_loop_steps.
  int64_t hook_loop_steps() const;

  // `templates` are names in shaders/templates without the extension, joined in order; the last defines `run`.
  Launch finish(const std::vector<std::string_view>& templates, int group_size, int64_t groups, int64_t work,
                const KernelEntry& entry = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pumice
