// Sizes and hooks for scatter.kernel, scatter_simd.kernel and scatter_narrow.kernel.
#include "compiler/codegen/emitter.h"
#include "compiler/codegen/fields.h"
#include "compiler/codegen/scalar.h"
#include "compiler/codegen/sizing.h"
#include "compiler/codegen/templates.h"
#include "compiler/passes/regions.h"
#include "compiler/passes/scatter_rows.h"

namespace pumice {
namespace {

using Keys = ScatterRowsAttrs::Keys;

// One thread may have to walk all the rows of a launch, and a launch cannot be cut there for a watchdog.
constexpr int64_t kMostRowsToWalk = 1 << 18;

// The offset in the arrays of element `w` of a window.
std::string window_offset(const KernelBuilder& kernel, const Dims& sizes, const Dims& strides) {
  const Dims divisors = row_major_strides(sizes);
  std::string sum = "0u";
  for (int64_t d : non_unit_dims(sizes))
    sum += fmt::format(" + (w) / {} % {} * {}", kernel.offset_literal(divisors[d]), kernel.offset_literal(sizes[d]),
                       kernel.offset_literal(strides[d]));
  return fmt::format("({})", sum);
}

// Who takes what of the updates.
enum class Sharing : uint8_t {
  kThreads,      // A thread takes one element of a window.
  kLanesAlong,   // A SIMD register takes a piece of a window.
  kLanesAcross,  // It takes neighbouring rows.
};

Sharing sharing_for(const Instruction& scatter, const DeviceInfo& device, KernelBuilder& kernel) {
  // Across rows, a window's elements are combined one after another, where threads would take them side by side.
  constexpr int64_t kLargestWindowAcross = 16, kMostAddedCostAcross = 32;
  const Dims& dims = scatter.operands.back().dims();
  const int64_t window = product(dims) / dims[0];
  int64_t combiner_cost = 0;
  for (const auto& step : scatter.regions[0]->instructions) combiner_cost += element_cost(*step);
  const int lanes = device.simd_lanes();
  const bool fits_along = dims.size() > 1 && dims.back() >= lanes;
  const bool fits_across = scatter.as<ScatterRowsAttrs>().keys == Keys::kAny && dims[0] >= lanes &&
                           window <= kLargestWindowAcross && (window - 1) * combiner_cost <= kMostAddedCostAcross &&
                           kernel.hook_loop_steps() == 0;
  const bool is_plain =
      scatter.operands[scatter.shapes.size()].dtype() == DType::kI32 && is_elementwise_region(*scatter.regions[0]);
  if (kernel.use_simd(is_plain && (fits_along || fits_across)) == 0) return Sharing::kThreads;
  return fits_along ? Sharing::kLanesAlong : Sharing::kLanesAcross;
}

// void apply_piece(Buffers, uint row, uint piece). Gives the pieces of a window.
int64_t add_piece_hook(KernelBuilder& kernel, const Instruction& scatter, int lanes) {
  constexpr int kMostRegisters = 8;
  const size_t count = scatter.shapes.size();
  const Value keys = scatter.operands[count];
  const Dims &dims = scatter.operands.back().dims(), &strides = scatter.as<ScatterRowsAttrs>().window_strides;
  const int64_t window = product(dims) / dims[0], length = dims.back();
  const int64_t registers = registers_for_row(length, lanes, kMostRegisters);
  const int64_t in_line = ceil_div(length, registers * lanes), pieces = window / length * in_line;
  Emitter emitter = kernel.emitter();
  CodeBlock& block = emitter.block();
  LaneAlgebra& algebra = emitter.algebra();
  const Index lane = algebra.start_lanes(lanes, true), row = algebra.common_variable("row", dims[0]);
  const Index number = algebra.common_variable("piece", pieces);
  const RowPiece piece(block, algebra.modulo(number, in_line), registers * lanes, length);
  const Index first = row * window + algebra.divide(number, in_line) * length + piece.start();

  // Where windows hold whole lines of the array, keys are multiples of a line.
  const int64_t unit = strides.back() == 1 && length == scatter.shape().dims.back() ? length : 1;
  const std::string key = emitter.element(keys, row);
  const std::string line = block.declare("uint", fmt::format("uint(max({}, 0)) / {}u", key, unit));
  const Index start = algebra.common_variable(line, scatter.shape().elements() / unit) * unit;
  block.statement(fmt::format("if ({} < 0) return;", key));
  for (int64_t r = 0; r < registers; ++r) {
    const Index place = first + lane + r * lanes;
    const std::vector<Index> digits = algebra.unflatten(place, dims);
    Index offset = start;
    for (size_t d = 1; d < digits.size(); ++d) offset = offset + digits[d] * strides[d - 1];
    std::vector<std::string> addresses, arguments(2 * count);
    for (int k = 0; k < count; ++k) {
      const Value updates = scatter.operands[count + 1 + k];
      addresses.push_back(kernel.address(kernel.result_buffer(k), Access::kReadWrite));
      arguments[k] = block.load(addresses[k], scatter.shapes[k].dtype, offset);
      arguments[count + k] = emitter.convert(updates.dtype(), scatter.shapes[k].dtype, emitter.element(updates, place));
    }
    const std::vector<std::string> combined = emitter.apply(*scatter.regions[0], arguments);
    for (size_t k = 0; k < count; ++k) block.store(addresses[k], scatter.shapes[k].dtype, offset, combined[k]);
    if (const std::string test = piece.owns(lane + r * lanes); !test.empty()) block.store_now(test);
  }
  kernel.add_function(fmt::format("void apply_piece(Buffers buffers, uint row, uint piece) {}\n", in_braces(block)));
  return pieces;
}

// With `lanes`, these take a row each.
void add_element_hooks(KernelBuilder& kernel, const Instruction& scatter, int lanes) {
  const Value keys = scatter.operands[scatter.shapes.size()];
  const Values updates = operands_from(scatter, scatter.shapes.size() + 1);
  const Dims window_dims = other_dims(updates[0].shape().rank(), Dims{0});
  const Dims sizes = pick(updates[0].dims(), window_dims);
  kernel.define_offset("WINDOW", product(sizes));
  kernel.define("WINDOW_OFFSET(w)", window_offset(kernel, sizes, scatter.as<ScatterRowsAttrs>().window_strides));
  const ElementType element = kernel.element_type("Element", result_dtypes(scatter));
  kernel.load_hook("load_keys", kernel.element_type("Key", {keys.dtype()}), {keys}, {.axes = {{0}}, .lanes = lanes});
  kernel.load_hook("load_updates", element, updates, {.axes = {{0}, window_dims}, .lanes = lanes});
  kernel.combine_hook("combine", element, {scatter.regions[0].get()});
  kernel.read_hook("read_array", element, result_buffers(kernel, scatter));
  kernel.write_hook("write_array", element, result_buffers(kernel, scatter));
  if (lanes > 0) kernel.shuffle_hook("shuffle", element, "subgroup_shuffle");
}

// void combine_atomically(Buffers, Offset offset, Element)
void add_atomic_hook(KernelBuilder& kernel, const Instruction& scatter) {
  const Op op = lone_operation(*scatter.regions[0]).value();
  static const std::map<Op, std::string_view> kNames = {{Op::kAdd, "Add"}, {Op::kMinimum, "Min"}, {Op::kMaximum, "Max"},
                                                        {Op::kAnd, "And"}, {Op::kOr, "Or"},       {Op::kXor, "Xor"}};
  const bool compares_signs = (op == Op::kMinimum || op == Op::kMaximum) && is_signed(scatter.shape().dtype);
  kernel.add_function(fmt::format(
      "void combine_atomically(Buffers buffers, Offset offset, Element x) {{ atomic32(atomic{}, {}, {}, offset, x); "
      "}}\n",
      kNames.at(op), compares_signs ? "int" : "uint", kernel.address(kernel.result_buffer(0), Access::kReadWrite)));
}

}  // namespace

Launches emit_scatter(const Instruction& fusion, const DeviceInfo& device) {
  const Instruction& scatter = *heroes_of(fusion)[0];
  const Keys keys = scatter.as<ScatterRowsAttrs>().keys;
  const Dims& dims = scatter.operands.back().dims();
  const int64_t rows = dims[0], window = product(dims) / rows;
  const int lanes = device.simd_lanes();

  KernelBuilder kernel(fusion, device);
  const Sharing sharing = sharing_for(scatter, device, kernel);
  const bool is_atomic = keys == Keys::kAny && suits_atomics(scatter, device);
  kernel.define("UNIQUE_KEYS", keys == Keys::kUnique);
  int64_t threads_of_row = window;
  std::string_view name = "scatter";
  if (sharing == Sharing::kThreads) {
    kernel.define("SORTED_KEYS", keys == Keys::kSorted);
    kernel.define("ATOMIC", is_atomic);
    add_element_hooks(kernel, scatter, 0);
    if (is_atomic) add_atomic_hook(kernel, scatter);
  } else if (sharing == Sharing::kLanesAlong) {
    const int64_t pieces = add_piece_hook(kernel, scatter, lanes);
    kernel.define("PIECES", pieces);
    threads_of_row = pieces * lanes;
    name = "scatter_simd";
  } else {
    kernel.define_offset("ROWS", rows);
    add_element_hooks(kernel, scatter, lanes);
    threads_of_row = lanes;
    name = "scatter_narrow";
  }

  const bool rows_are_free = keys == Keys::kUnique || is_atomic;
  const bool walks_all_rows = !rows_are_free && (keys == Keys::kAny || sharing != Sharing::kThreads);
  const auto threads_for = [&](int64_t count) { return (walks_all_rows ? 1 : count) * threads_of_row; };
  const int64_t most_turns = rows_are_free ? rows : allowed_turns(device, kernel, kMostRowsToWalk);
  const int64_t most_rows = most_turns * (sharing == Sharing::kLanesAcross ? lanes : 1);
  const int group_size = sharing == Sharing::kThreads ? group_size_for(device, threads_for(rows)) : lanes;
  Launch launch = kernel.finish({name}, group_size, 0, 0);
  Launches emitted;
  for (int64_t first = 0; first < rows; first += most_rows) {
    const int64_t count = std::min(most_rows, rows - first);
    launch.groups = ceil_div(threads_for(count), group_size);
    launch.parameters = offset_parameters(first, count);
    launch.work = std::max(count * window, walks_all_rows ? count * group_size : 0) * (fused_cost(fusion) + 4);
    emitted.launches.push_back(launch);
  }
  return emitted;
}

}  // namespace pumice
