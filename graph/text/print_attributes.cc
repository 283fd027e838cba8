#include "graph/text/print_attributes.h"

#include <fmt/format.h>

#include "graph/linalg.h"
#include "graph/syntax/enumerators.h"

namespace pumice::text {
namespace {

std::string numbers(const Dims& list) {
  return comma_separated(list, [](int64_t number) { return std::to_string(number); });
}

std::string array(std::string_view name, const Dims& list) {
  return fmt::format("{} = array<i64{}{}>", name, list.empty() ? "" : ": ", numbers(list));
}

std::string integer(std::string_view name, int64_t number) { return fmt::format("{} = {} : i64", name, number); }

// A field of a struct of dimension numbers, where an empty list is left out.
std::string field(std::string_view name, const Dims& list) {
  return list.empty() ? "" : fmt::format("{} = [{}]", name, numbers(list));
}

std::string joined(std::vector<std::string> parts) {
  std::erase(parts, "");
  return comma_separated(parts, std::identity());
}

std::string print(const Instruction& instruction, const DimsAttrs& attrs) {
  switch (instruction.op) {
    case Op::kBroadcastInDim: return array("broadcast_dimensions", attrs.dims);
    case Op::kTranspose: return array("permutation", attrs.dims);
    case Op::kIota: return integer("iota_dimension", attrs.dims.at(0));
    case Op::kConcatenate: return integer("dimension", attrs.dims.at(0));
    case Op::kSort: return integer("dimension", attrs.dims.at(0)) + ", is_stable = true";
    default: return array("dimensions", attrs.dims);
  }
}

std::string print(const Instruction&, const SliceAttrs& attrs) {
  return joined(
      {array("start_indices", attrs.starts), array("limit_indices", attrs.limits), array("strides", attrs.strides)});
}

std::string print(const Instruction&, const PadAttrs& attrs) {
  return joined({array("edge_padding_low", attrs.low), array("edge_padding_high", attrs.high),
                 array("interior_padding", attrs.interior)});
}

std::string print(const Instruction&, const ReducePrecisionAttrs& attrs) {
  return fmt::format("exponent_bits = {} : i32, mantissa_bits = {} : i32", attrs.exponent_bits, attrs.mantissa_bits);
}

// Starts with a comma unless it is empty.
std::string precision_config(Precision precision) {
  if (precision == Precision::kDefault) return "";
  return fmt::format(", precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                     syntax::kPrecisionNames[static_cast<size_t>(precision)]);
}

std::string padding(const Dims& low, const Dims& high) {
  const std::string pairs = comma_separated(iota_dims(std::ssize(low)),
                                            [&](int64_t d) { return fmt::format("[{}, {}]", low[d], high.at(d)); });
  return pairs.empty() ? "" : fmt::format("padding = dense<[{}]> : tensor<{}x2xi64>", pairs, low.size());
}

// "b, 0, 1, f"
std::string layout(const Dims& dimensions, std::string_view letters) {
  std::vector<std::string> roles(dimensions.size());
  for (size_t role = 0; role < dimensions.size(); ++role) {
    roles.at(dimensions[role]) = role < 2 ? std::string(1, letters[role]) : std::to_string(role - 2);
  }
  return joined(roles);
}

std::string print(const Instruction&, const ViewAttrs& attrs) {
  return joined({array("starts", attrs.starts), array("dimensions", attrs.dims), array("steps", attrs.steps)});
}

std::string print(const Instruction&, const ConvolutionAttrs& attrs) {
  const std::string reversed = comma_separated(Dims(attrs.reversed.begin(), attrs.reversed.end()),
                                               [](int64_t flag) { return flag ? "true" : "false"; });
  return joined({fmt::format("dimension_numbers = #stablehlo.conv<[{}]x[{}]->[{}]>", layout(attrs.input_layout, "bf"),
                             layout(attrs.kernel_layout, "oi"), layout(attrs.output_layout, "bf")),
                 array("window_strides", attrs.strides), padding(attrs.pad_low, attrs.pad_high),
                 array("lhs_dilation", attrs.input_dilations), array("rhs_dilation", attrs.kernel_dilations),
                 reversed.empty() ? "" : fmt::format("window_reversal = array<i1: {}>", reversed),
                 integer("feature_group_count", attrs.feature_groups),
                 integer("batch_group_count", attrs.batch_groups)}) +
         precision_config(attrs.precision);
}

std::string print(const Instruction&, const DotAttrs& attrs) {
  const std::string text = fmt::format(
      "dot_dimension_numbers = #stablehlo.dot<{}>",
      joined({field("lhs_batching_dimensions", attrs.lhs_batch), field("rhs_batching_dimensions", attrs.rhs_batch),
              field("lhs_contracting_dimensions", attrs.lhs_contracting),
              field("rhs_contracting_dimensions", attrs.rhs_contracting)}));
  return text + precision_config(attrs.precision);
}

std::string print(const Instruction&, const GatherAttrs& attrs) {
  return fmt::format(
      "dimension_numbers = #stablehlo.gather<{}>, {}",
      joined({field("offset_dims", attrs.offset_dims), field("collapsed_slice_dims", attrs.collapsed_slice_dims),
              field("operand_batching_dims", attrs.operand_batching_dims),
              field("start_indices_batching_dims", attrs.start_indices_batching_dims),
              field("start_index_map", attrs.start_index_map),
              fmt::format("index_vector_dim = {}", attrs.index_vector_dim)}),
      array("slice_sizes", attrs.slice_sizes));
}

std::string print(const Instruction&, const ScatterAttrs& attrs) {
  return fmt::format("scatter_dimension_numbers = #stablehlo.scatter<{}>, indices_are_sorted = {}, unique_indices = {}",
                     joined({field("update_window_dims", attrs.update_window_dims),
                             field("inserted_window_dims", attrs.inserted_window_dims),
                             field("input_batching_dims", attrs.input_batching_dims),
                             field("scatter_indices_batching_dims", attrs.scatter_indices_batching_dims),
                             field("scatter_dims_to_operand_dims", attrs.scatter_dims_to_operand_dims),
                             fmt::format("index_vector_dim = {}", attrs.index_vector_dim)}),
                     attrs.indices_are_sorted, attrs.unique_indices);
}

std::string print(const Instruction&, const ScatterRowsAttrs& attrs) {
  return fmt::format("{}, keys = \"{}\"", array("window_strides", attrs.window_strides),
                     syntax::kScatterKeysNames[static_cast<size_t>(attrs.keys)]);
}

std::string print(const Instruction&, const WindowAttrs& attrs) {
  return joined({array("window_dimensions", attrs.sizes), array("window_strides", attrs.strides),
                 array("base_dilations", attrs.base_dilations), array("window_dilations", attrs.window_dilations),
                 padding(attrs.pad_low, attrs.pad_high)});
}

std::string print(const Instruction&, const LinalgAttrs& attrs) {
  return fmt::format("routine = \"{}\", options = \"{}\"", linalg::routine_info(attrs.routine).name,
                     linalg::print_options(attrs.options));
}

std::string print(const Instruction&, const ScanAttrs& attrs) {
  return fmt::format("{}, reverse = {}", integer("dimension", attrs.dimension), attrs.reverse);
}

std::string print(const Instruction&, const FftAttrs& attrs) {
  return fmt::format("{}, fft_type = #stablehlo<fft_type {}>", array("fft_length", attrs.lengths),
                     syntax::kFftNames[static_cast<size_t>(attrs.kind)]);
}

std::string print(const Instruction& transfer, const ChannelAttrs& attrs) {
  constexpr int kBetweenDevices = 1, kToHost = 2, kFromHost = 3;
  const int type = !attrs.is_host_transfer ? kBetweenDevices : transfer.op == Op::kSend ? kToHost : kFromHost;
  return fmt::format("channel_handle = #stablehlo.channel_handle<handle = {}, type = {}>, is_host_transfer = {}",
                     attrs.channel, type, attrs.is_host_transfer);
}

std::string print(const Instruction&, const ExchangeAttrs& attrs) {
  constexpr std::string_view kPatterns[] = {"gather", "deal", "pairs"};
  const auto print_group = [](const Dims& group) { return fmt::format("[{}]", fmt::join(group, ", ")); };
  return fmt::format("collective = \"{}\", pattern = \"{}\", groups = [{}]", attrs.collective,
                     kPatterns[static_cast<size_t>(attrs.pattern)], comma_separated(attrs.groups, print_group));
}

// An axis is spelt as its size, "@" and its stride.
std::string print(const Instruction&, const ShardingRequest& request) {
  const auto print_axis = [](Axis axis) { return fmt::format("{}@{}", axis.size, axis.stride); };
  const auto print_axes = [&](const Axes& axes) { return fmt::format("\"{}\"", comma_separated(axes, print_axis)); };
  return fmt::format("dimensions = [{}], unreduced = {}, manual = {}",
                     comma_separated(request.sharding.dims, print_axes), print_axes(request.sharding.unreduced),
                     print_axes(request.manual));
}

std::string print(const Instruction&, const MoveAttrs& attrs) { return "to = " + print_string(space_name(attrs.to)); }

std::string print(const Instruction&, const FusionAttrs& attrs) {
  const Dims updated(attrs.updated_operands.begin(), attrs.updated_operands.end());
  return joined({updated.empty() ? "" : array("updated_operands", updated),
                 attrs.scratch_bytes == 0 ? "" : integer("scratch_bytes", attrs.scratch_bytes),
                 attrs.parts == 1 ? "" : integer("parts", attrs.parts)});
}

// The rest have none, or are printed in their pretty forms.
std::string print(const Instruction& instruction, const auto&) {
  return instruction.op == Op::kDynamicSlice ? array("slice_sizes", instruction.shape().dims) : "";
}

}  // namespace

std::string print_properties(const Instruction& instruction) {
  return std::visit([&](const auto& attrs) { return print(instruction, attrs); }, instruction.attributes);
}

std::string print_string(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    quoted += is_plain ? std::string(1, c) : fmt::format("\\{:02X}", static_cast<uint8_t>(c));
  }
  return quoted + '"';
}

}  // namespace pumice::text
