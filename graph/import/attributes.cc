// From StableHLO's named attributes to the graph's structs.
#include <algorithm>

#include "graph/import/linalg.h"
#include "graph/import/site.h"
#include "graph/limits.h"
#include "graph/rules/checks.h"
#include "graph/syntax/enumerators.h"

namespace pumice::importer {
namespace {

using rules::require;
using syntax::Operation;

template <typename Enum>
Enum enumerator(std::string_view name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "expected a word such as {}, not {}", names.back(), name);
  return static_cast<Enum>(found - names.begin());
}

Literal read_constant(const Site& site) {
  const auto* tensor = syntax::get_if<syntax::Tensor>(site.op.find("value"));
  if (!tensor) fail(Code::kUnimplemented, "only dense constants are supported");
  rules::require_shape(site.shape(), tensor->shape, "the result");
  return tensor->literal;
}

CompareAttrs read_compare(const Site& site) {
  const std::string_view comparison = site.op.string("compare_type", "NOTYPE");
  enumerator<int>(comparison, syntax::kComparisonNames);
  const DType dtype = site.operand(0).dtype();
  require(!is_integer(dtype) || comparison != (is_signed(dtype) ? "UNSIGNED" : "SIGNED"),
          "a comparison of {} cannot be {}", dtype_name(dtype), comparison);
  return {enumerator<Direction>(site.op.string("comparison_direction"), syntax::kDirectionNames),
          comparison == "TOTALORDER" && is_float(dtype)};
}

// Every algorithm is served by arithmetic that is at least as precise: tf32 for one pass of a narrow type, else f32.
Precision algorithm_precision(const Operation& op) {
  for (const char* side : {"lhs_precision_type", "rhs_precision_type"}) {
    const auto* type = syntax::get_if<const syntax::Type*>(op.find(side));
    if (type && (*type)->array() && bit_width((*type)->array()->dtype) >= 32) return Precision::kHighest;
  }
  const auto* passes = syntax::get_if<int64_t>(op.find("num_primitive_operations"));
  return !passes || *passes <= 1 ? Precision::kDefault : Precision::kHighest;
}

GatherAttrs read_gather(const Operation& op) {
  return {op.integers("offset_dims"),
          op.integers("collapsed_slice_dims"),
          op.integers("operand_batching_dims"),
          op.integers("start_indices_batching_dims"),
          op.integers("start_index_map"),
          op.integer("index_vector_dim", 0),
          op.integers("slice_sizes")};
}

ScatterAttrs read_scatter(const Operation& op) {
  return {op.integers("update_window_dims"),           op.integers("inserted_window_dims"),
          op.integers("input_batching_dims"),          op.integers("scatter_indices_batching_dims"),
          op.integers("scatter_dims_to_operand_dims"), op.integer("index_vector_dim", 0),
          op.integer("indices_are_sorted", 0) != 0,    op.integer("unique_indices", 0) != 0};
}

void read_padding(const Operation& op, size_t count, Dims& low, Dims& high) {
  const Dims padding = op.integers("padding", Dims(2 * count, 0));
  for (size_t i = 0; i < padding.size(); ++i) (i % 2 == 0 ? low : high).push_back(padding[i]);
}

WindowAttrs read_window(const Operation& op) {
  WindowAttrs window{.sizes = op.integers("window_dimensions")};
  const Dims ones(window.sizes.size(), 1);
  window.strides = op.integers("window_strides", ones);
  window.base_dilations = op.integers("base_dilations", ones);
  window.window_dilations = op.integers("window_dilations", ones);
  read_padding(op, ones.size(), window.pad_low, window.pad_high);
  return window;
}

ConvolutionAttrs read_convolution(const Operation& op) {
  const auto layout = [&](std::string_view array, std::string_view first, std::string_view second) {
    const auto dimension = [&](std::string_view role) {
      return op.integer(fmt::format("{}_{}_dimension", array, role));
    };
    return concat(Dims{dimension(first), dimension(second)}, op.integers(fmt::format("{}_spatial_dimensions", array)));
  };
  ConvolutionAttrs attrs{.input_layout = layout("input", "batch", "feature"),
                         .kernel_layout = layout("kernel", "output_feature", "input_feature"),
                         .output_layout = layout("output", "batch", "feature"),
                         .feature_groups = op.integer("feature_group_count"),
                         .batch_groups = op.integer("batch_group_count"),
                         .precision = read_precision(op)};
  const size_t count = attrs.input_layout.size() - 2;
  attrs.strides = op.integers("window_strides", Dims(count, 1));
  attrs.input_dilations = op.integers("lhs_dilation", Dims(count, 1));
  attrs.kernel_dilations = op.integers("rhs_dilation", Dims(count, 1));
  for (int64_t flag : op.integers("window_reversal", Dims(count, 0))) attrs.reversed.push_back(flag != 0);
  read_padding(op, count, attrs.pad_low, attrs.pad_high);
  return attrs;
}

DimsAttrs read_sort(const Site& site) {
  const int64_t dimension = site.op.integer("dimension", -1);
  const int64_t rank = site.operand(0).shape().rank();
  return {{dimension < 0 && dimension >= -rank ? dimension + rank : dimension}};
}

WhileAttrs read_while(const Operation& op) {
  return op.find("pumice.trip_count") ? WhileAttrs{op.integer("pumice.trip_count")} : WhileAttrs{};
}

FusionAttrs read_fusion(const Operation& op) {
  FusionAttrs fusion{.scratch_bytes = op.integer("scratch_bytes", 0), .parts = op.integer("parts", 1)};
  for (int64_t number : op.integers("updated_operands")) fusion.updated_operands.push_back(saturated(number));
  return fusion;
}

// Text has `handle` for what bytecode calls `channel_id`.
ChannelAttrs read_channel(const Operation& op) {
  return {op.integer(op.find("handle") ? "handle" : "channel_id"), op.integer("is_host_transfer", 0) != 0};
}

}  // namespace

MemorySpace space_named(std::string_view memory_kind) {
  const auto* found = std::ranges::find(kMemorySpaceNames, memory_kind);
  if (found == kMemorySpaceNames.end()) fail(Code::kUnimplemented, "Pumice has no memory kind \"{}\"", memory_kind);
  return static_cast<MemorySpace>(found - kMemorySpaceNames.begin());
}

Precision read_precision(const Operation& op) {
  Precision highest = algorithm_precision(op);
  const auto* config = syntax::get_if<syntax::List>(op.find("precision_config"));
  for (const syntax::Attribute* item : config ? *config : syntax::List()) {
    const auto* name = syntax::get_if<std::string>(item);
    highest = std::max(highest, enumerator<Precision>(name ? *name : "that", syntax::kPrecisionNames));
  }
  return highest;
}

Attributes read_attributes(Op op, const Site& site) {
  const Operation& source = site.op;
  const auto list = [&](std::string_view name) { return source.integers(name); };
  switch (op) {
    case Op::kConstant: return read_constant(site);
    case Op::kIota: return DimsAttrs{{source.integer("iota_dimension")}};
    case Op::kCompare: return read_compare(site);
    case Op::kReducePrecision:
      return ReducePrecisionAttrs{saturated(source.integer("exponent_bits")),
                                  saturated(source.integer("mantissa_bits"))};
    case Op::kBroadcastInDim: return DimsAttrs{list("broadcast_dimensions")};
    case Op::kConcatenate: return DimsAttrs{{source.integer("dimension")}};
    case Op::kDynamicSlice:
      rules::require_shape(site.shape(), {site.shape().dtype, list("slice_sizes")}, "the result");
      return {};
    case Op::kGather: return read_gather(source);
    case Op::kPad: return PadAttrs{list("edge_padding_low"), list("edge_padding_high"), list("interior_padding")};
    case Op::kReduce:
    case Op::kReverse: return DimsAttrs{list("dimensions")};
    case Op::kSlice: return SliceAttrs{list("start_indices"), list("limit_indices"), list("strides")};
    case Op::kTranspose: return DimsAttrs{list("permutation")};
    case Op::kView: return ViewAttrs{list("starts"), list("dimensions"), list("steps")};
    case Op::kConvolution: return read_convolution(source);
    case Op::kDotGeneral:
      return DotAttrs{list("lhs_batching_dimensions"), list("rhs_batching_dimensions"),
                      list("lhs_contracting_dimensions"), list("rhs_contracting_dimensions"), read_precision(source)};
    case Op::kDft: return DimsAttrs{list("dimensions")};
    case Op::kFft:
      return FftAttrs{enumerator<FftAttrs::Kind>(source.string("fft_type"), syntax::kFftNames), list("fft_length")};
    case Op::kLinalg: return read_linalg(source);
    case Op::kReduceWindow: return read_window(source);
    case Op::kScan: return ScanAttrs{source.integer("dimension"), source.integer("reverse", 0) != 0};
    case Op::kScatter: return read_scatter(source);
    case Op::kScatterRows:
      return ScatterRowsAttrs{list("window_strides"), enumerator<ScatterRowsAttrs::Keys>(source.string("keys", "any"),
                                                                                         syntax::kScatterKeysNames)};
    case Op::kSort: return read_sort(site);
    case Op::kWhile: return read_while(source);
    case Op::kRecv:
    case Op::kSend: return read_channel(source);
    case Op::kMove: return MoveAttrs{space_named(source.string("to"))};
    case Op::kFusion: return read_fusion(source);
    default: return {};
  }
}

}  // namespace pumice::importer
