// Rare operations, in terms of common ones.
#include <algorithm>

#include "graph/import/annotations.h"
#include "graph/import/expansions.h"
#include "graph/import/linalg.h"
#include "graph/limits.h"
#include "graph/rules/checks.h"

namespace pumice::importer {
namespace {

using rules::require;

Values identity(Site& site) { return site.operands; }

Values nothing(Site&) { return {}; }

Values token(Site& site) { return {site.builder.constant(Literal(DType::kToken, {}))}; }

Values custom_call(Site& site) {
  const std::string_view target = site.op.string("call_target_name");
  if (target == "mhlo.topk") return top_k(site);
  if (auto results = linalg_call(site, target)) return *results;
  if (target == "Sharding" || target == "LayoutConstraint") return site.operands;
  if (target.starts_with("SPMD")) fail(Code::kUnimplemented, "the custom call {}: {}", target, kOnlyShardy);
  if (target == "annotate_device_placement") return move_to_memory(site);
  if (target == "dce_sink") return keep_alive(site);
  if (target == "shape_assertion") return shape_assertion(site);
  fail(Code::kUnimplemented, "the custom call {} is not supported", target);
}

Values dot(Site& site) {
  const DotAttrs attrs{.lhs_contracting = {site.operand(0).shape().rank() - 1},
                       .rhs_contracting = {0},
                       .precision = read_precision(site.op)};
  return add_operation(site, Op::kDotGeneral, attrs).results();
}

Values broadcast(Site& site) {
  const Dims sizes = site.op.integers("broadcast_sizes");
  const Value operand = site.operand(0);
  Dims targets = iota_dims(operand.shape().rank());
  for (int64_t& target : targets) target += std::ssize(sizes);
  return {site.builder.broadcast(operand, concat(sizes, operand.dims()), std::move(targets))};
}

Values dimension_size(Site& site) {
  const Shape& shape = site.operand(0).shape();
  const int64_t dimension = site.op.integer("dimension");
  rules::require_dimension(dimension, shape.rank(), "dimension");
  const int64_t size = shape.dims[dimension];
  require(size == saturated(size), "the size {} does not fit an i32", size);
  return {site.builder.constant(Literal::from_integer(DType::kI32, size))};
}

Values same_dimension_size(Site& site) {
  const Literal* size = splat_of(site.operand(1));
  if (!size || !is_integer(size->dtype()) || size->integer() != splat_of(dimension_size(site)[0])->integer()) {
    fail(Code::kUnimplemented, "a dynamic shape is not supported: the size must be the dimension's own");
  }
  return {site.operand(0)};
}

// From the products of 32-bit halves. A negative factor counts 2^64 too much, which adds the other to the high half.
Value multiply_high_64(Value a, Value b, Builder& builder) {
  const DType dtype = a.dtype();
  const auto apply = [&](Op op, Value x, Value y) { return builder.elementwise(op, {x, y}); };
  const auto low = [&](Value x) { return apply(Op::kAnd, x, builder.integer_like(x, UINT32_MAX)); };
  const auto high = [&](Value x) { return apply(Op::kShiftRightLogical, x, builder.integer_like(x, 32)); };
  const Value first =
      apply(Op::kAdd, apply(Op::kMultiply, high(a), low(b)), high(apply(Op::kMultiply, low(a), low(b))));
  const Value second = apply(Op::kAdd, apply(Op::kMultiply, low(a), high(b)), low(first));
  Value result = apply(Op::kAdd, apply(Op::kMultiply, high(a), high(b)), apply(Op::kAdd, high(first), high(second)));
  if (!is_signed(dtype)) return result;
  for (const auto& [x, y] : {std::pair(a, b), std::pair(b, a)}) {
    const Value signs = apply(Op::kShiftRightArithmetic, x, builder.integer_like(x, 63));
    result = apply(Op::kSubtract, result, apply(Op::kAnd, signs, y));
  }
  return result;
}

Values multiply_high(Site& site) {
  Builder& builder = site.builder;
  const DType dtype = site.operand(0).dtype();
  require(is_integer(dtype), "it does not take elements of type {}", dtype_name(dtype));
  if (bit_width(dtype) == 64) return {multiply_high_64(site.operand(0), site.operand(1), builder)};
  const DType wide = bit_width(dtype) == 32 ? DType::kU64 : DType::kU32;  // Converting extends the sign.
  const Value product = builder.elementwise(
      Op::kMultiply, {builder.convert(site.operand(0), wide), builder.convert(site.operand(1), wide)});
  const Value high =
      builder.elementwise(Op::kShiftRightLogical, {product, builder.integer_like(product, bit_width(dtype))});
  return {builder.convert(high, dtype)};
}

Values constant_like(Site& site) {
  const syntax::Attribute* value = site.op.find("value");
  const auto* real = syntax::get_if<syntax::Tensor>(value);
  const DType dtype = site.shape().dtype;
  require(real ? real->literal.is_splat() : is_integer(dtype) || dtype == DType::kBool, "its value must be one {}",
          dtype_name(dtype));
  return {site.builder.constant(real ? real->literal : Literal::from_integer(dtype, site.op.integer("value")),
                                site.operand(0).dims())};
}

constexpr std::string_view kBroadcasting = "chlo.broadcast_";

// An operand of lower rank lines up with the last dimensions, unless an attribute places it.
Values with_broadcasts(Site& site) {
  const Shape& shape = site.shape();
  for (Value& operand : site.operands) {
    const int64_t missing = std::max<int64_t>(shape.rank() - operand.shape().rank(), 0);
    const Dims last = other_dims(shape.rank(), iota_dims(missing));
    operand =
        site.builder.broadcast(operand, shape.dims, missing ? site.op.integers("broadcast_dimensions", last) : last);
  }
  const std::string stem = site.op.name.substr(kBroadcasting.size());
  if (const auto op = op_named("stablehlo." + stem); op && is_elementwise(*op)) {
    return add_operation(site, *op, read_attributes(*op, site)).results();
  }
  if (stem == "next_after" || stem == "polygamma" || stem == "zeta") return find_expander("chlo." + stem)(site);
  fail(Code::kUnimplemented, "this operation is not supported");
}

Dims constant_dims(const Site& site, size_t number) {
  const Value operand = site.operand(number);
  if (operand.op() != Op::kConstant) {
    fail(Code::kUnimplemented, "a dynamic shape is not supported: operand {} must be a constant", number);
  }
  return syntax::integers_of({operand.shape(), operand.def->as<Literal>()});
}

// The last operand gives the result's shape, which its static type already tells.
template <Op kStatic>
Values without_shape_operand(Site& site) {
  const size_t last = op_info(kStatic).operands;
  if (site.operand(last).op() == Op::kConstant) {
    rules::require_shape(site.shape(), {site.shape().dtype, constant_dims(site, last)}, "the result");
  }
  site.operands.pop_back();
  return add_operation(site, kStatic, read_attributes(kStatic, site)).results();
}

Values dynamic_pad(Site& site) {
  const PadAttrs attrs{constant_dims(site, 2), constant_dims(site, 3), constant_dims(site, 4)};
  site.operands.resize(2);
  return add_operation(site, Op::kPad, attrs).results();
}

Values dynamic_gather(Site& site) {
  auto attrs = std::get<GatherAttrs>(read_attributes(Op::kGather, site));
  attrs.slice_sizes = constant_dims(site, 2);
  site.operands.pop_back();
  return add_operation(site, Op::kGather, std::move(attrs)).results();
}

Values dynamic_convolution(Site& site) {
  auto attrs = std::get<ConvolutionAttrs>(read_attributes(Op::kConvolution, site));
  const Dims padding = constant_dims(site, 2);
  attrs.pad_low = attrs.pad_high = {};
  for (size_t i = 0; i < padding.size(); ++i) (i % 2 == 0 ? attrs.pad_low : attrs.pad_high).push_back(padding[i]);
  site.operands.pop_back();
  return add_operation(site, Op::kConvolution, std::move(attrs)).results();
}

// The starts may be known only at run time. The limits follow from them and from the result's shape.
Values real_dynamic_slice(Site& site) {
  Builder& builder = site.builder;
  const Value array = site.operand(0), starts = site.operand(1);
  const int64_t rank = array.shape().rank();
  const Dims strides = constant_dims(site, 3);
  rules::require_numbers(strides, rank, 1, "strides");
  rules::require_shape(starts.shape(), {starts.dtype(), {rank}}, "the starts");
  require(site.shape().rank() == rank, "the result must have the operand's rank");
  Values operands = {array};
  Shape covered = array.shape();
  for (int64_t d = 0; d < rank; ++d) {
    operands.push_back(builder.reshape(builder.slice(starts, 0, d, d + 1), {}));
    covered.dims[d] = rules::dilated(site.shape().dims[d], strides[d]);
  }
  const Value part = builder.add_value(Op::kDynamicSlice, operands, covered);
  return {builder.add_value(Op::kSlice, {part}, site.shape(), SliceAttrs{Dims(rank, 0), covered.dims, strides})};
}

Values index_select(Site& site) {
  const Shape &array = site.operand(0).shape(), &indices = site.operand(1).shape();
  int64_t dimension = site.op.integer("dim"), batches = site.op.integer("batch_dims");
  if (dimension < 0) dimension += array.rank();
  if (batches < 0) batches += indices.rank();
  rules::require_dimension(dimension, array.rank(), "dim");
  require(batches >= 0 && batches <= std::min(dimension, indices.rank()), "it cannot have {} batch dimensions",
          batches);
  GatherAttrs attrs{.collapsed_slice_dims = {dimension},
                    .operand_batching_dims = iota_dims(batches),
                    .start_indices_batching_dims = iota_dims(batches),
                    .start_index_map = {dimension},
                    .index_vector_dim = indices.rank()};
  for (int64_t d = 0; d < array.rank(); ++d) {
    const bool is_whole = d >= batches && d != dimension;
    attrs.slice_sizes.push_back(is_whole ? array.dims[d] : std::min<int64_t>(array.dims[d], 1));
    if (is_whole) attrs.offset_dims.push_back(d < dimension ? d : d - 1 + indices.rank() - batches);
  }
  return add_operation(site, Op::kGather, std::move(attrs)).results();
}

constexpr NamedExpander kExpanders[] = {
    {"builtin.unrealized_conversion_cast", identity},
    {"chlo.constant_like", constant_like},
    {"chlo.mulhi", multiply_high},
    {"chlo.top_k", top_k},
    {"sdy.propagation_barrier", identity},
    {"sdy.reshard", identity},
    {"sdy.sharding_constraint", identity},
    {"sdy.sharding_group", nothing},
    {"stablehlo.after_all", token},
    {"stablehlo.batch_norm_grad", batch_norm_grad},
    {"stablehlo.batch_norm_inference", batch_norm_inference},
    {"stablehlo.batch_norm_training", batch_norm_training},
    {"stablehlo.broadcast", broadcast},
    {"stablehlo.cholesky", cholesky},
    {"stablehlo.create_token", token},
    {"stablehlo.custom_call", custom_call},
    {"stablehlo.dot", dot},
    {"stablehlo.dynamic_broadcast_in_dim", without_shape_operand<Op::kBroadcastInDim>},
    {"stablehlo.dynamic_conv", dynamic_convolution},
    {"stablehlo.dynamic_gather", dynamic_gather},
    {"stablehlo.dynamic_iota", without_shape_operand<Op::kIota>},
    {"stablehlo.dynamic_pad", dynamic_pad},
    {"stablehlo.dynamic_reshape", without_shape_operand<Op::kReshape>},
    {"stablehlo.einsum", einsum},
    {"stablehlo.get_dimension_size", dimension_size},
    {"stablehlo.partition_id", device_id},
    {"stablehlo.real_dynamic_slice", real_dynamic_slice},
    {"stablehlo.replica_id", device_id},
    {"stablehlo.rng", rng},
    {"stablehlo.rng_bit_generator", rng_bit_generator},
    {"stablehlo.set_dimension_size", same_dimension_size},
    {"stablehlo.torch_index_select", index_select},
    {"stablehlo.triangular_solve", triangular_solve},
    {"stablehlo.tuple", identity},
    {"stablehlo.unary_einsum", einsum},
};

}  // namespace

Value reduce_with(Op op, Value array, Dims dimensions, const Literal& initial, Builder& builder) {
  const Shape shape{array.dtype(), pick(array.dims(), other_dims(array.shape().rank(), dimensions))};
  Instruction& reduce =
      builder.add(Op::kReduce, {array, builder.constant(initial)}, {shape}, DimsAttrs{std::move(dimensions)});
  return with_combiner(reduce, op);
}

Expander find_expander(std::string_view name) {
  for (const auto table : {std::span<const NamedExpander>(kExpanders), formulas(), special_functions()}) {
    const auto found = std::ranges::find(table, name, &NamedExpander::name);
    if (found != table.end()) return found->expand;
  }
  return name.starts_with(kBroadcasting) ? with_broadcasts : nullptr;
}

}  // namespace pumice::importer
