#include "compiler/codegen/kernel_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/codegen/emitter.h"
#include "compiler/codegen/scalar.h"
#include "graph/limits.h"
#include "shaders/files.h"

namespace pumice {
namespace {

const Computation& body_of(const Instruction& fusion) { return *fusion.regions[0]; }

std::string field(const ElementType& element, std::string_view variable, size_t number) {
  return element.dtypes.size() == 1 ? std::string(variable) : fmt::format("{}.v{}", variable, number);
}

std::string index_parameters(const View& view) {
  std::string list = "Buffers buffers";
  for (size_t axis = 0; axis < view.axes.size(); ++axis) list += fmt::format(", Offset i{}", axis);
  return view.steps > 0 ? list + ", uint step" : list;
}

// The first vector that a call takes along one axis. Where runs of `run` vectors fill the axis, it starts one.
Index first_vector(LaneAlgebra& algebra, const View& view, int axis, int64_t vectors, int run) {
  if (view.lanes == 0) return algebra.variable(fmt::format("i{}", axis), vectors);
  if (run > 1 && vectors % run == 0) {
    return algebra.common_variable(fmt::format("(i{} / {}u)", axis, run), vectors / run) * run;
  }
  return algebra.common_variable(fmt::format("i{}", axis), vectors - run + 1);
}

// The row-major offset of each element that one call of a hook handles.
std::vector<Index> element_offsets(LaneAlgebra& algebra, const Dims& dims, const View& view) {
  if (view.lanes > 0) algebra.start_lanes(view.lanes, view.all_lanes_run);
  std::vector<Index> firsts;
  for (int axis = 0; axis < view.axes.size(); ++axis) {
    const bool has_vectors = axis == view.vector_axis;
    const int width = has_vectors ? view.width : 1;
    const int run = has_vectors ? std::max(view.lanes, 1) * view.registers : 1;
    const int steps = axis + 1 == view.axes.size() ? std::max(view.steps, 1) : 1;
    const Index first = first_vector(algebra, view, axis, product(pick(dims, view.axes[axis])) / width, run * steps);
    firsts.push_back(
        (first + algebra.unrolled_variable("step", steps) * run + (has_vectors ? algebra.lane() : Index())) * width);
  }
  std::vector<Index> offsets;
  for (int k = 0; k < view.elements(); ++k) {
    std::vector<Index> indices = firsts;
    if (k > 0) indices[view.vector_axis].constant += k / view.width * view.lanes * view.width + k % view.width;
    offsets.push_back(algebra.flatten_axes(indices, view.axes, dims));
  }
  return offsets;
}

// For hooks that compute on registers alone.
Emitter scalar_emitter() {
  return Emitter([](CodeBlock&, Value, const Index&) -> std::string {
    fail(Code::kInternal, "a combiner's parameter has no value");
  });
}

// The longest dimension once it is spread out and padded, as the kernels of these two count through it.
double padded_length(const Instruction& instruction) {
  if (instruction.op != Op::kPad && instruction.op != Op::kReduceWindow) return 0;
  double longest = 0;
  const Dims& dims = instruction.operands[0].dims();
  for (size_t d = 0; d < dims.size(); ++d) {
    const auto real = [d](const Dims& numbers) { return std::abs(static_cast<double>(numbers[d])); };
    if (instruction.op == Op::kPad) {
      longest = std::max(longest, real(dims) * (real(instruction.as<PadAttrs>().interior) + 1));
    } else {
      const auto& window = instruction.as<WindowAttrs>();
      longest =
          std::max(longest, real(dims) * real(window.base_dilations) + real(window.pad_low) + real(window.pad_high));
    }
  }
  return longest;
}

int64_t nested_loop_steps(const Computation& computation) {
  int64_t steps = 0;
  for (const auto& instruction : computation.instructions) {
    if (is_elementwise(instruction->op)) steps += loop_steps(*instruction);
    for (const auto& region : instruction->regions) steps += nested_loop_steps(*region);
  }
  return steps;
}

}  // namespace

std::vector<const Instruction*> heroes_of(const Instruction& fusion) {
  std::vector<const Instruction*> heroes;
  for (const auto& instruction : body_of(fusion).instructions) {
    if (op_class(instruction->op) == OpClass::kHero) heroes.push_back(instruction.get());
  }
  return heroes;
}

const Shape& mapped_shape(const Instruction& fusion) {
  const std::vector<const Instruction*> heroes = heroes_of(fusion);
  return heroes.empty() ? fusion.shape() : heroes[0]->operands[1].shape();
}

bool needs_wide_offsets(const Instruction& fusion, const DeviceInfo& device) {
  const auto is_huge = [&](const Shape& shape) {
    return shape.elements() > device.max_narrow_elements || shape.bytes() > kMostBytes;
  };
  return std::ranges::any_of(body_of(fusion).instructions, [&](const auto& instruction) {
    return std::ranges::any_of(instruction->shapes, is_huge) || padded_length(*instruction) > kMostElements;
  });
}

int64_t fused_cost(const Instruction& fusion) {
  int64_t cost = 0;
  for (const auto& instruction : body_of(fusion).instructions) {
    if (op_class(instruction->op) != OpClass::kHero) cost += element_cost(*instruction);
  }
  return cost;
}

struct KernelBuilder::State {
  KernelBuilder& builder;
  const Instruction& fusion;
  bool wide_offsets;
  int lanes;
  std::unordered_map<Value, BufferRef> sources;  // By parameter.
  std::vector<BufferUse> arguments;
  std::string definitions;
  std::string hooks;
  bool is_simd = false;

  Emitter emitter() {
    return Emitter(
        [this](CodeBlock& block, Value parameter, const Index& offset) {
          return block.load(builder.address(sources.at(parameter), Access::kRead), parameter.dtype(), offset);
        },
        wide_offsets);
  }

  void add_hook(std::string_view result, std::string_view name, std::string_view parameters, const CodeBlock& block) {
    hooks += fmt::format("{} {}({}) {{\n{}}}\n\n", result, name, parameters, block.finish());
  }

  void store(Emitter& emitter, int result, const Index& offset, const std::string& variable) {
    const std::string address = builder.address(builder.result_buffer(result), Access::kWrite);
    emitter.block().store(address, fusion.shapes[result].dtype, offset, variable);
  }

  void store_results(Emitter& emitter, const Index& offset) {
    const Values& results = body_of(fusion).returned();
    for (int k = 0; k < results.size(); ++k) store(emitter, k, offset, emitter.element(results[k], offset));
  }

  void map_element(Emitter& emitter, const Index& offset) {
    const Instruction& root = *body_of(fusion).returned()[0].def;
    if (root.op != Op::kDynamicUpdateSlice) return store_results(emitter, offset);
    const Index place = emitter.updated_offset(root, offset);
    // What it leaves unwritten is kept, which to the barriers is a read.
    builder.address(builder.result_buffer(0), Access::kReadWrite);
    store(emitter, 0, place, emitter.element(root.operands[1], offset));
  }

  void map_vectors(Emitter& emitter, View view) {
    const int64_t run = int64_t{view.elements()} * std::max(view.lanes, 1);
    const Dims whole_runs = {mapped_shape(fusion).elements() / run * run};
    view.axes = {{0}};
    for (const Index& offset : element_offsets(emitter.algebra(), whole_runs, view)) map_element(emitter, offset);
  }

  void map_row_piece(Emitter& emitter, const View& view, int64_t length) {
    LaneAlgebra& algebra = emitter.algebra();
    const Index lane = algebra.start_lanes(view.lanes, true);
    const int64_t run = int64_t{view.elements()} * view.lanes, pieces = ceil_div(length, run);
    const Index call = algebra.common_variable("i0", mapped_shape(fusion).elements() / length * pieces);
    const RowPiece piece(emitter.block(), algebra.modulo(call, pieces), run, length);
    const Index start = algebra.divide(call, pieces) * length + piece.start();
    for (int64_t number = 0; number < view.registers; ++number) {
      const Index place = (lane + number * view.lanes) * view.width;
      for (int k = 0; k < view.width; ++k) map_element(emitter, start + place + k);
      if (const std::string test = piece.owns(place); !test.empty()) emitter.block().store_now(test);
    }
  }

  CodeBlock map(const View& view, int64_t row_length) {
    Emitter mapping = emitter();
    if (row_length > 0) {
      map_row_piece(mapping, view, row_length);
    } else {
      map_vectors(mapping, view);
    }
    return std::move(mapping.block());
  }
};

KernelBuilder::KernelBuilder(const Instruction& fusion, const DeviceInfo& device)
    : state_(new State{*this, fusion, needs_wide_offsets(fusion, device), device.simd_lanes()}) {
  const bool wide = state_->wide_offsets;
  define("Offset", wide ? "uint64_t" : "uint");
  define("FIRST_OFFSET(words)", wide ? "from_words(uvec2(words.x, words.z))" : "words.x");
  define("SECOND_OFFSET(words)", wide ? "from_words(uvec2(words.y, words.w))" : "words.y");
  for (int k = 0; k < fusion.operands.size(); ++k) {
    const Value parameter = body_of(fusion).parameter(k);
    bind(parameter, {BufferRef::Kind::kOperand, k, 0, parameter.shape().bytes()});
  }
}

KernelBuilder::~KernelBuilder() = default;

int KernelBuilder::use_simd(bool wanted) {
  state_->is_simd = wanted && state_->lanes > 0 && !state_->wide_offsets;
  define("SIMD_KERNEL", state_->is_simd);
  return state_->is_simd ? state_->lanes : 0;
}

void KernelBuilder::define(std::string_view name, int64_t number) { define(name, std::to_string(number)); }

void KernelBuilder::define(std::string_view name, std::string_view text) {
  state_->definitions += fmt::format("#define {} {}\n", name, text);
}

void KernelBuilder::define_offset(std::string_view name, int64_t number) { define(name, offset_literal(number)); }

std::string KernelBuilder::offset_literal(int64_t number) const {
  return CodeBlock(state_->wide_offsets).number(number);
}

ElementType KernelBuilder::element_type(std::string_view name, std::vector<DType> dtypes) {
  if (dtypes.size() == 1) {
    define(name, register_type(dtypes[0]));
  } else {
    std::string fields;
    for (size_t k = 0; k < dtypes.size(); ++k) fields += fmt::format(" {} v{};", register_type(dtypes[k]), k);
    state_->definitions += fmt::format("struct {} {{{} }};\n", name, fields);
  }
  return {std::string(name), std::move(dtypes)};
}

std::string KernelBuilder::address(const BufferRef& buffer, Access access) {
  std::vector<BufferUse>& arguments = state_->arguments;
  auto use = std::ranges::find(arguments, buffer, &BufferUse::buffer);
  if (use == arguments.end()) use = arguments.insert(use, {buffer, access});
  if (use->access != access) use->access = Access::kReadWrite;
  return fmt::format("buffers.b{}", use - arguments.begin());
}

BufferRef KernelBuilder::result_buffer(int index) const {
  return {BufferRef::Kind::kResult, index, 0, state_->fusion.shapes[index].bytes()};
}

void KernelBuilder::bind(Value parameter, const BufferRef& buffer) { state_->sources[parameter] = buffer; }

const BufferRef& KernelBuilder::source(Value parameter) const { return state_->sources.at(parameter); }

void KernelBuilder::load_hook(std::string_view name, const ElementType& element, const Values& values,
                              const View& view) {
  Emitter emitter = state_->emitter();
  const std::vector<Index> offsets = element_offsets(emitter.algebra(), values[0].dims(), view);
  for (int lane = 0; lane < view.elements(); ++lane) {
    for (size_t k = 0; k < values.size(); ++k) {
      const std::string variable =
          emitter.convert(values[k].dtype(), element.dtypes[k], emitter.element(values[k], offsets[lane]));
      emitter.block().statement(
          fmt::format("{} = {};", field(element, fmt::format("elements[{}]", lane), k), variable));
    }
  }
  state_->add_hook("void", name,
                   fmt::format("{}, OUT_ARRAY {} elements[{}]", index_parameters(view), element.name, view.elements()),
                   emitter.block());
}

void KernelBuilder::load_words_hook(std::string_view name, Value value, const View& view) {
  Emitter emitter = state_->emitter();
  std::vector<std::string> lanes;
  for (const Index& offset : element_offsets(emitter.algebra(), value.dims(), view)) {
    lanes.push_back(emitter.element(value, offset));
  }
  const std::vector<std::string> words = emitter.block().pack(value.dtype(), lanes);
  for (size_t k = 0; k < words.size(); ++k) emitter.block().statement(fmt::format("words[{}] = {};", k, words[k]));
  state_->add_hook("void", name, fmt::format("{}, OUT_ARRAY uint words[{}]", index_parameters(view), words.size()),
                   emitter.block());
}

void KernelBuilder::store_hook(std::string_view name, const ElementType& element, const Values& values,
                               const View& view) {
  Emitter emitter = state_->emitter();
  const std::vector<Index> offsets = element_offsets(emitter.algebra(), values[0].dims(), view);
  for (int lane = 0; lane < view.elements(); ++lane) {
    for (size_t k = 0; k < values.size(); ++k) {
      const std::string given = field(element, fmt::format("elements[{}]", lane), k);
      emitter.bind(values[k], offsets[lane], emitter.convert(element.dtypes[k], values[k].dtype(), given));
    }
    state_->store_results(emitter, offsets[lane]);
  }
  state_->add_hook("void", name,
                   fmt::format("{}, {} elements[{}]", index_parameters(view), element.name, view.elements()),
                   emitter.block());
}

void KernelBuilder::map_hook(std::string_view name, const View& view, int64_t row_length) {
  state_->add_hook("void", name, "Buffers buffers, Offset i0", state_->map(view, row_length));
}

int KernelBuilder::map_load_cost(const View& view, int64_t row_length) {
  return state_->map(view, row_length).simd_load_cost();
}

void KernelBuilder::map_tile_hook(std::string_view name, int64_t across, int64_t along, int lanes) {
  const Dims& dims = state_->fusion.shape().dims;
  const int length = lanes > 0 ? 2 * lanes : kTileSide, spacing = std::max(lanes, 1);
  // Neighbouring threads take a patch of tiles, so that both their loads and their stores fill cache lines.
  const int64_t patch_across = std::gcd(dims[across] / kTileSide, lanes > 0 ? 16 : 4),
                patch_along = std::gcd(dims[along] / length, lanes > 0 ? 1 : 8);
  Dims counts = concat(dims, Dims{patch_across, patch_along});
  counts[across] /= kTileSide * patch_across;
  counts[along] /= length * patch_along;
  Emitter emitter = state_->emitter();
  LaneAlgebra& algebra = emitter.algebra();
  if (lanes > 0) algebra.start_lanes(lanes, true);
  const std::vector<Index> digits = algebra.unflatten(algebra.common_variable("i0", product(counts)), counts);
  std::vector<Index> position(digits.begin(), digits.end() - 2);
  const Index first_across = (position[across] * patch_across + digits.end()[-2]) * kTileSide;
  const Index first_along = (position[along] * patch_along + digits.back()) * length + algebra.lane();
  for (int row = 0; row < kTileSide; ++row) {
    for (int column = 0; column < length; column += spacing) {
      position[across] = first_across + row;
      position[along] = first_along + column;
      state_->store_results(emitter, algebra.flatten(position, dims));
    }
  }
  state_->add_hook("void", name, "Buffers buffers, Offset i0", emitter.block());
}

Emitter KernelBuilder::emitter() { return state_->emitter(); }

bool KernelBuilder::has_wide_offsets() const { return state_->wide_offsets; }

void KernelBuilder::combine_hook(std::string_view name, const ElementType& element,
                                 const std::vector<const Computation*>& regions) {
  Emitter emitter = scalar_emitter();
  emitter.block().statement(fmt::format("{} combined;", element.name));
  size_t first = 0;
  for (const Computation* region : regions) {
    const int count = static_cast<int>(region->returned().size());
    for (int k = 0; k < count; ++k) {
      emitter.bind(region->parameter(k), {}, field(element, "a", first + k));
      emitter.bind(region->parameter(count + k), {}, field(element, "b", first + k));
    }
    for (Value result : region->returned()) {
      const std::string variable = emitter.element(result, {});
      emitter.block().statement(fmt::format("{} = {};", field(element, "combined", first++), variable));
    }
  }
  emitter.block().statement("return combined;");
  state_->add_hook(element.name, name, fmt::format("{0} a, {0} b", element.name), emitter.block());
}

void KernelBuilder::compare_hook(std::string_view name, const ElementType& element, const Computation& region) {
  Emitter emitter = scalar_emitter();
  for (int k = 0; k < element.dtypes.size(); ++k) {
    emitter.bind(region.parameter(2 * k), {}, field(element, "a", k));
    emitter.bind(region.parameter(2 * k + 1), {}, field(element, "b", k));
  }
  emitter.block().statement(fmt::format("return {};", emitter.element(region.returned()[0], {})));
  state_->add_hook("bool", name, fmt::format("{0} a, {0} b", element.name), emitter.block());
}

void KernelBuilder::read_hook(std::string_view name, const ElementType& element,
                              const std::vector<BufferRef>& buffers) {
  CodeBlock block(state_->wide_offsets);
  const Index offset = block.algebra().variable("offset", kMaxElements);
  block.statement(fmt::format("{} element;", element.name));
  for (size_t k = 0; k < buffers.size(); ++k) {
    const std::string variable = block.load(address(buffers[k], Access::kRead), element.dtypes[k], offset);
    block.statement(fmt::format("{} = {};", field(element, "element", k), variable));
  }
  block.statement("return element;");
  state_->add_hook(element.name, name, "Buffers buffers, Offset offset", block);
}

void KernelBuilder::write_hook(std::string_view name, const ElementType& element,
                               const std::vector<BufferRef>& buffers) {
  CodeBlock block(state_->wide_offsets);
  const Index offset = block.algebra().variable("offset", kMaxElements);
  for (size_t k = 0; k < buffers.size(); ++k) {
    block.store(address(buffers[k], Access::kWrite), element.dtypes[k], offset, field(element, "element", k));
  }
  state_->add_hook("void", name, fmt::format("Buffers buffers, Offset offset, {} element", element.name), block);
}

void KernelBuilder::shuffle_hook(std::string_view name, const ElementType& element, std::string_view operation) {
  CodeBlock block;
  for (size_t k = 0; k < element.dtypes.size(); ++k) {
    const std::string member = field(element, "element", k);
    block.statement(fmt::format("{} = {};", member, block.shuffle(element.dtypes[k], member, operation, "lane")));
  }
  block.statement("return element;");
  state_->add_hook(element.name, name, fmt::format("{} element, uint lane", element.name), block);
}

void KernelBuilder::add_function(std::string_view text) { state_->hooks += text; }

int KernelBuilder::fastest_axis(const Values& values, const std::vector<Dims>& axes) const {
  int fastest = static_cast<int>(axes.size()) - 1;
  int fewest_runs = std::numeric_limits<int>::max();
  for (int axis = fastest; axis >= 0; --axis) {
    Dims sizes = pick(values[0].dims(), axes[axis]);
    if (product(sizes) < 2) continue;
    // The first two elements along the axis, at the start of every other.
    Emitter trial([&](CodeBlock& block, Value parameter, const Index& offset) {
      return block.load(std::to_string(state_->sources.at(parameter).index), parameter.dtype(), offset);
    });
    for (int64_t step = 0; step < 2; ++step) {
      const std::vector<Index> digits = trial.algebra().unflatten({.constant = step}, sizes);
      std::vector<Index> position(values[0].dims().size());
      for (size_t k = 0; k < digits.size(); ++k) position[axes[axis][k]] = digits[k];
      for (Value value : values) trial.element(value, trial.algebra().flatten(position, value.dims()));
    }
    if (const int runs = trial.block().load_runs(); runs < fewest_runs) {
      fewest_runs = runs;
      fastest = axis;
    }
  }
  return fastest;
}

int64_t KernelBuilder::hook_loop_steps() const { return nested_loop_steps(body_of(state_->fusion)); }

Launch KernelBuilder::finish(const std::vector<std::string_view>& templates, int group_size, int64_t groups,
                             int64_t work, const KernelEntry& entry) {
  std::string fields;
  std::string assignments = entry.statements;
  for (size_t k = 0; k < state_->arguments.size(); ++k) {
    fields += fmt::format(" Address b{};", k);
    assignments += fmt::format("  buffers.b{0} = ARGUMENT({1}{0}u);\n", k, entry.before_argument);
  }
  std::string text = fmt::format("{}struct Buffers {{{} }};\n\n{}", state_->definitions, fields, state_->hooks);
  for (std::string_view name : templates) text += shader_text(fmt::format("templates/{}.kernel", name));
  if (state_->is_simd) assignments += "  start_lanes();\n";
  text += fmt::format("\nKERNEL_ENTRY {{\n  Buffers buffers;\n{}  run(buffers, {}, {});\n}}\n", assignments,
                      entry.group, entry.parameters);
  return {.kernel = {std::string(templates.back()), group_size, maths_functions_for(text) + text},
          .groups = groups,
          .arguments = state_->arguments,
          .work = work};
}

}  // namespace pumice
