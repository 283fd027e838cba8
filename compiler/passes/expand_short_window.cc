#include <algorithm>

#include "compiler/passes/regions.h"
#include "compiler/passes/steps.h"

namespace pumice {
namespace {

constexpr int64_t kMostPlaces = 32, kFewestWindows = 1 << 13;

// What each window holds at one of its places.
Value at_place(Value array, Value filler, const WindowAttrs& window, int64_t place, const Dims& counts,
               Builder& builder) {
  const Dims none(counts.size(), 0), weights = row_major_strides(window.sizes);
  PadAttrs shift{none, none, none};
  Dims spans = none;
  for (size_t d = 0; d < counts.size(); ++d) {
    spans[d] = (counts[d] - 1) * window.strides[d] + 1;
    shift.low[d] = window.pad_low[d] - place / weights[d] % window.sizes[d] * window.window_dilations[d];
    shift.high[d] = spans[d] - array.dims()[d] - shift.low[d];
  }
  const Value shifted = builder.add_value(Op::kPad, {array, filler}, {array.dtype(), spans}, shift);
  return builder.add_value(Op::kSlice, {shifted}, {array.dtype(), counts}, SliceAttrs{none, spans, window.strides});
}

}  // namespace

std::optional<Values> expand_short_window(const Instruction& reduce, Builder& builder) {
  if (reduce.op != Op::kReduceWindow || !is_elementwise_region(*reduce.regions[0])) return std::nullopt;
  const auto& window = reduce.as<WindowAttrs>();
  const Dims& counts = reduce.shape().dims;
  double places = 1;
  for (int64_t size : window.sizes) places *= static_cast<double>(size);
  if (places > kMostPlaces || product(counts) < kFewestWindows || !non_unit_dims(window.base_dilations).empty()) {
    return std::nullopt;
  }

  const size_t count = reduce.shapes.size();
  Values totals;
  for (size_t k = 0; k < count; ++k) {
    totals.push_back(
        builder.broadcast(builder.convert(reduce.operands[count + k], reduce.shapes[k].dtype), counts, {}));
  }
  const auto pads = [](int64_t amount) { return amount > 0; };
  const bool has_padding = std::ranges::any_of(concat(window.pad_low, window.pad_high), pads);
  const Value yes = builder.constant(Literal::from_bits(DType::kBool, 1), reduce.operands[0].dims());
  const Value no = builder.constant(Literal::from_bits(DType::kBool, 0));
  for (int64_t place = 0; place < product(window.sizes); ++place) {
    Values arguments = totals;
    for (size_t k = 0; k < count; ++k) {
      const Value term = at_place(reduce.operands[k], reduce.operands[count + k], window, place, counts, builder);
      arguments.push_back(builder.convert(term, reduce.shapes[k].dtype));
    }
    Values combined = map_region(*reduce.regions[0], arguments, builder);
    for (size_t k = 0; has_padding && k < count; ++k) {
      const Value is_element = at_place(yes, no, window, place, counts, builder);
      combined[k] = builder.elementwise(Op::kSelect, {is_element, combined[k], totals[k]});
    }
    totals = std::move(combined);
  }
  return totals;
}

}  // namespace pumice
