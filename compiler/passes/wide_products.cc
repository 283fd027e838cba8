#include "compiler/passes/wide_products.h"

#include <algorithm>
#include <unordered_set>

namespace pumice {
namespace {

// The hidden layer of a transformer's MLP is four times as wide as its input, and not worth computing twice.
constexpr int64_t kWidening = 8;
// A block's arrays stay in a large GPU's cache, and its products still have whole tiles.
constexpr int64_t kBlockElements = 1 << 21;
constexpr int64_t kFewestBlockRows = 128;

int64_t place_in(const Dims& dims, int64_t d) { return std::ranges::find(dims, d) - dims.begin(); }

Dims dot_axes(const Instruction& dot, int64_t axis) {
  const auto& attrs = dot.as<DotAttrs>();
  if (axis < attrs.lhs_batch.size()) return {attrs.lhs_batch[axis], attrs.rhs_batch[axis]};
  axis -= std::ssize(attrs.lhs_batch);
  const Dims rows = other_dims(dot.operands[0].shape().rank(), concat(attrs.lhs_batch, attrs.lhs_contracting));
  if (axis < rows.size()) return {rows[axis], kNoAxis};
  const Dims columns = other_dims(dot.operands[1].shape().rank(), concat(attrs.rhs_batch, attrs.rhs_contracting));
  return {kNoAxis, columns[axis - std::ssize(rows)]};
}

std::optional<Dims> reshape_axes(const Dims& from, const Dims& to, int64_t axis) {
  const int64_t outer = product(Dims(to.begin(), to.begin() + axis));
  for (int64_t d = 0, before = 1; d < from.size(); before *= from[d++]) {
    if (before == outer && from[d] == to[axis]) return Dims{d};
  }
  return std::nullopt;
}

bool is_wide_product(const Instruction& dot) {
  if (dot.op != Op::kDotGeneral || !is_float(dot.shape().dtype)) return false;
  const int64_t elements = dot.shape().elements();
  const auto is_small = [&](Value operand) { return operand.shape().elements() <= elements / kWidening; };
  return elements >= 2 * kBlockElements && std::ranges::all_of(dot.operands, is_small);
}

class WideFinder {
 public:
  explicit WideFinder(const Computation& computation) {
    for (const auto& instruction : computation.instructions) {
      bool takes_wide = false;
      for (Value operand : instruction->operands) {
        if (!wide_.contains(operand.def)) continue;
        users_[operand.def].push_back(instruction.get());
        takes_wide = true;
      }
      if (takes_wide) positions_.emplace(instruction.get(), positions_.size());
      if (is_wide_product(*instruction)) products_.push_back(instruction.get());
      if (is_wide_product(*instruction) || (takes_wide && is_light(*instruction))) wide_.insert(instruction.get());
    }
  }

  std::vector<WideArrays> find() {
    std::vector<WideArrays> found;
    for (const Instruction* product : products_) {
      if (seen_.contains(product)) continue;
      const Dims& dims = product->shape().dims;
      Dims axes = iota_dims(std::ssize(dims));
      std::ranges::stable_sort(axes, std::greater(), [&](int64_t d) { return dims[d]; });
      for (int64_t axis : axes) {
        std::optional<WideArrays> arrays = cut_along(*product, axis);
        if (!arrays) continue;
        found.push_back(std::move(*arrays));
        break;
      }
    }
    return found;
  }

 private:
  // One that divides the rows needs no second set of kernels for the rest.
  static int64_t block_rows(int64_t rows, int64_t elements) {
    const int64_t wanted = std::max(kFewestBlockRows, kBlockElements / (elements / rows) / 8 * 8);
    for (int64_t size = wanted; size >= wanted * 3 / 4; size -= 8) {
      if (rows % size == 0) return size;
    }
    return wanted;
  }

  std::optional<WideArrays> cut_along(const Instruction& product, int64_t axis) {
    const int64_t rows = product.shape().dims[axis], elements = product.shape().elements();
    WideArrays arrays{{{&product, axis}}, {}, rows, block_rows(rows, elements), elements};
    if (rows < 2 * arrays.block_rows || rows > INT32_MAX) return std::nullopt;
    for (open_ = {&product}; !open_.empty();) {
      const Instruction& array = *open_.back();
      open_.pop_back();
      const std::optional<Dims> axes = block_axes(array, arrays.axes.at(&array));
      if (!axes || !cut_operands(array, *axes, arrays)) return std::nullopt;
      for (const Instruction* user : users_[&array]) {
        if (!add_user(*user, array, arrays)) return std::nullopt;
      }
    }
    std::ranges::sort(arrays.exits, {}, [&](const auto& exit) { return positions_.at(exit.instruction); });
    return arrays;
  }

  bool cut(const Instruction& array, int64_t axis, WideArrays& arrays) {
    const auto [entry, is_new] = arrays.axes.emplace(&array, axis);
    if (is_new) open_.push_back(&array);
    seen_.insert(&array);
    return axis != kNoAxis && entry->second == axis;
  }

  bool cut_operands(const Instruction& user, const Dims& axes, WideArrays& arrays) {
    for (size_t k = 0; k < axes.size(); ++k) {
      if (wide_.contains(user.operands[k].def) && !cut(*user.operands[k].def, axes[k], arrays)) return false;
    }
    return true;
  }

  bool add_user(const Instruction& user, const Instruction& array, WideArrays& arrays) {
    const bool is_wide = wide_.contains(&user), is_dot = user.op == Op::kDotGeneral;
    if (!is_wide && (!(is_dot || user.op == Op::kReduce) || user.has_effects)) return false;
    const int64_t k = std::ranges::find(user.operands, array.result()) - user.operands.begin();
    const int64_t axis = arrays.axes.at(&array);
    WideArrays::Exit exit{&user, kNoAxis};
    for (int64_t d = 0; d < user.shape().rank(); ++d) {
      if (const auto axes = block_axes(user, d); axes && (*axes)[k] == axis) exit = {&user, d, *axes};
    }
    if (is_wide) return cut(user, exit.axis, arrays);
    if (exit.axis == kNoAxis) {
      if (!is_dot || !is_float(user.shape().dtype)) return false;
      const auto& attrs = user.as<DotAttrs>();
      const int64_t pair = place_in(k == 0 ? attrs.lhs_contracting : attrs.rhs_contracting, axis);
      exit.operand_axes = {attrs.lhs_contracting.at(pair), attrs.rhs_contracting.at(pair)};
    }
    if (user.shape().elements() > arrays.elements / kWidening) return false;
    if (std::ranges::count(arrays.exits, &user, &WideArrays::Exit::instruction) == 0) arrays.exits.push_back(exit);
    return cut_operands(user, exit.operand_axes, arrays);
  }

  std::vector<const Instruction*> products_, open_;
  std::unordered_set<const Instruction*> wide_, seen_;
  std::unordered_map<const Instruction*, std::vector<const Instruction*>> users_;
  std::unordered_map<const Instruction*, size_t> positions_;
};

}  // namespace

bool is_light(const Instruction& instruction) {
  const Op op = instruction.op;
  if (is_elementwise(op)) return instruction.operands[0].dims() == instruction.shape().dims;
  return op == Op::kBroadcastInDim || op == Op::kTranspose || op == Op::kReshape;
}

std::optional<Dims> block_axes(const Instruction& instruction, int64_t axis) {
  if (axis == kNoAxis || instruction.operands.empty()) return std::nullopt;
  const Dims& from = instruction.operands[0].dims();
  switch (instruction.op) {
    case Op::kDotGeneral: return dot_axes(instruction, axis);
    case Op::kTranspose: return Dims{instruction.dims_attr()[axis]};
    case Op::kReshape: return reshape_axes(from, instruction.shape().dims, axis);
    case Op::kBroadcastInDim: {
      const int64_t d = place_in(instruction.dims_attr(), axis);
      return Dims{d < from.size() && from[d] > 1 ? d : kNoAxis};
    }
    case Op::kReduce: {
      const size_t count = instruction.shapes.size();
      return concat(Dims(count, other_dims(std::ssize(from), instruction.dims_attr())[axis]), Dims(count, kNoAxis));
    }
    default: return is_light(instruction) ? std::optional(Dims(instruction.operands.size(), axis)) : std::nullopt;
  }
}

std::vector<WideArrays> find_wide_arrays(const Computation& computation) { return WideFinder(computation).find(); }

}  // namespace pumice
