// Chooses how a scatter's rows of equal keys meet where atomics would not do: one thread walks them, or chunks of them
// are joined first.
#include <algorithm>

#include "compiler/passes/regions.h"
#include "compiler/passes/scatter_rows.h"
#include "compiler/passes/steps.h"

namespace pumice {
namespace {

using Keys = ScatterRowsAttrs::Keys;

constexpr int64_t kFewRows = 64;           // Walking them takes no longer than the launches of a sort.
constexpr int64_t kWideWindow = 1 << 16;   // Its elements alone keep a GPU busy.
constexpr int64_t kShortRun = 256;         // Walking it takes no longer than two more launches.
constexpr int64_t kRunPerWindowSize = 16;  // A wider window has more threads in each run.
constexpr int64_t kChunkRows = 64;

int64_t row_count(const ScatterRows& rows) { return rows.keys.shape().elements(); }
int64_t window_size(const ScatterRows& rows) { return rows.updates[0].shape().elements() / row_count(rows); }
Value flat_keys(const ScatterRows& rows, Builder& builder) { return builder.reshape(rows.keys, {row_count(rows)}); }

// A CPU has too few threads to win back the log factor of a sort.
bool should_walk_all_rows(const ScatterRows& rows, const DeviceInfo& device) {
  return device.family == KernelFamily::kCpu || row_count(rows) <= kFewRows || window_size(rows) >= kWideWindow;
}

bool is_long_run(int64_t length, const ScatterRows& rows) {
  return length > std::max(kShortRun, kRunPerWindowSize * window_size(rows));
}

bool is_assignment(const Computation& combiner) {
  const Values parameters = combiner.parameters();
  return combiner.returned() == Values(parameters.begin() + std::ssize(parameters) / 2, parameters.end());
}

bool is_associative(const Computation& combiner) {
  constexpr Op kAssociative[] = {Op::kAdd, Op::kMultiply, Op::kMinimum, Op::kMaximum, Op::kAnd, Op::kOr, Op::kXor};
  const std::optional<Op> op = lone_operation(combiner);
  return op && std::ranges::count(kAssociative, *op) > 0;
}

Values add_scalar_parameters(Builder& builder, std::initializer_list<DType> dtypes) {
  Values parameters;
  for (DType dtype : dtypes) parameters.push_back(builder.parameter({dtype, {}}));
  return parameters;
}

Value gather_rows(Value array, Value row_numbers, Builder& builder) {
  GatherAttrs attrs{.offset_dims = other_dims(array.shape().rank(), Dims{0}),
                    .collapsed_slice_dims = {0},
                    .start_index_map = {0},
                    .index_vector_dim = 1,
                    .slice_sizes = array.dims()};
  attrs.slice_sizes[0] = 1;
  return builder.add_value(Op::kGather, {array, row_numbers}, array.shape(), std::move(attrs));
}

// The sort is stable, so rows of equal keys keep their order.
void sort_by_key(ScatterRows& rows, Builder& builder, const Origin& origin) {
  const Shape shape = rows.keys.shape();
  const Value numbers = builder.reshape(builder.iota({rows.keys.dtype(), {row_count(rows)}}, 0), shape.dims);
  Instruction& sort = builder.add(Op::kSort, {rows.keys, numbers}, {shape, shape}, DimsAttrs{{1}});
  Builder comparator(sort.add_region(std::make_unique<Computation>()), origin);
  const Values pairs = add_scalar_parameters(comparator, {shape.dtype, shape.dtype, shape.dtype, shape.dtype});
  comparator.finish({comparator.compare(Direction::kLt, pairs[0], pairs[1])});

  rows.keys = sort.result(0);
  const Value order = builder.reshape(sort.result(1), {row_count(rows)});
  for (Value& update : rows.updates) update = gather_rows(update, order, builder);
  rows.attrs.keys = Keys::kSorted;
}

// As [chunks, kChunkRows, ...].
Value in_chunks(Value array, const Literal& filler, Builder& builder) {
  const Dims none(array.dims().size());
  PadAttrs padding{none, none, none};
  Shape padded = array.shape();
  padded.dims[0] = round_up(padded.dims[0], kChunkRows);
  padding.high[0] = padded.dims[0] - array.dims()[0];
  if (padding.high[0] > 0) array = builder.add_value(Op::kPad, {array, builder.constant(filler)}, padded, padding);
  Dims dims = concat(Dims{padded.dims[0] / kChunkRows}, padded.dims);
  dims[1] = kChunkRows;
  return builder.reshape(array, dims);
}

// Combines, in each chunk of sorted rows, those that have its first key. Gives a row for each chunk, to be applied
// after `rows`, in which no run is longer than a chunk any more.
ScatterRows split_off_chunks(ScatterRows& rows, const Computation& combiner, Builder& builder, const Origin& origin) {
  const DType dtype = rows.updates[0].dtype();
  const Literal zero = Literal(dtype, std::vector<uint8_t>(byte_width(dtype)));
  const Value keys = in_chunks(flat_keys(rows, builder), Literal::from_integer(rows.keys.dtype(), -1), builder);
  const Value updates = in_chunks(rows.updates[0], zero, builder);
  const int64_t chunks = keys.dims()[0];
  const Value first_keys = builder.reshape(builder.slice(keys, 1, 0, 1), {chunks});
  const Value is_taken = builder.compare(Direction::kEq, keys, builder.broadcast(first_keys, keys.dims(), {0}));

  const Dims dims = pick(updates.dims(), other_dims(updates.shape().rank(), Dims{1}));
  Instruction& totals = builder.add(Op::kReduce,
                                    {builder.broadcast(is_taken, updates.dims(), {0, 1}), updates,
                                     builder.constant(Literal::from_bits(DType::kBool, 0)), builder.constant(zero)},
                                    {{DType::kBool, dims}, {dtype, dims}}, DimsAttrs{{1}});
  Builder region(totals.add_region(std::make_unique<Computation>()), origin);
  const Values scalars = add_scalar_parameters(region, {DType::kBool, dtype, DType::kBool, dtype});
  const Value both = region.inline_region(combiner, {scalars[1], scalars[3]})[0];
  const Value with_second = region.elementwise(Op::kSelect, {scalars[0], both, scalars[3]});
  region.finish({region.elementwise(Op::kOr, {scalars[0], scalars[2]}),
                 region.elementwise(Op::kSelect, {scalars[2], with_second, scalars[1]})});

  const Value others = builder.elementwise(Op::kSelect, {is_taken, builder.integer_like(keys, -1), keys});
  rows.keys = builder.slice(builder.reshape(others, {chunks * kChunkRows}), 0, 0, row_count(rows));
  return {first_keys, {totals.result(1)}, rows.attrs};
}

Values apply_rows(Values arrays, const ScatterRows& rows, const Instruction& scatter, Builder& builder) {
  arrays.push_back(flat_keys(rows, builder));
  arrays.insert(arrays.end(), rows.updates.begin(), rows.updates.end());
  Instruction& lowered = builder.add(Op::kScatterRows, arrays, scatter.shapes, rows.attrs);
  lowered.add_region(scatter.regions[0]->clone());
  return lowered.results();
}

void keep_last_of_each_run(ScatterRows& rows, Builder& builder) {
  const Value keys = flat_keys(rows, builder);
  const Value dropped = builder.constant(Literal::from_integer(rows.keys.dtype(), -1));
  const Value next = builder.add_value(Op::kPad, {keys, dropped}, keys.shape(), PadAttrs{{-1}, {1}, {0}});
  const Value is_last = builder.compare(Direction::kNe, keys, next);
  rows.keys = builder.elementwise(Op::kSelect, {is_last, keys, builder.integer_like(keys, -1)});
  rows.attrs.keys = Keys::kUnique;
}

}  // namespace

Values lower_scatter(const Instruction& scatter, Builder& builder, const DeviceInfo& device) {
  const Computation& combiner = *scatter.regions[0];
  ScatterRows rows = scatter_as_rows(scatter, builder, device.max_narrow_elements);
  if (rows.attrs.keys != Keys::kUnique && suits_atomics(scatter, device)) {
    rows.attrs.keys = Keys::kAny;
  } else if (rows.attrs.keys == Keys::kAny && !should_walk_all_rows(rows, device)) {
    sort_by_key(rows, builder, scatter.origin);
  }
  Values arrays;
  for (const Shape& shape : scatter.shapes)
    arrays.push_back(builder.convert(scatter.operands[arrays.size()], shape.dtype));

  if (rows.attrs.keys == Keys::kSorted && is_assignment(combiner)) {
    keep_last_of_each_run(rows, builder);
  } else if (rows.attrs.keys == Keys::kSorted && !should_walk_all_rows(rows, device) && is_associative(combiner)) {
    for (int64_t longest = rows.keys.dims()[1]; is_long_run(longest, rows); longest = ceil_div(longest, kChunkRows)) {
      ScatterRows of_chunks = split_off_chunks(rows, combiner, builder, scatter.origin);
      arrays = apply_rows(std::move(arrays), rows, scatter, builder);
      rows = std::move(of_chunks);
    }
  }
  return apply_rows(std::move(arrays), rows, scatter, builder);
}

}  // namespace pumice
