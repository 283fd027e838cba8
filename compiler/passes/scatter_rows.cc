#include "compiler/passes/scatter_rows.h"

#include <algorithm>

namespace pumice {
namespace {

class RowMaker {
 public:
  RowMaker(const Instruction& scatter, Builder& builder)
      : scatter_(scatter),
        attrs_(scatter.as<ScatterAttrs>()),
        builder_(builder),
        array_dims_(scatter.shape().dims),
        strides_(row_major_strides(array_dims_)),
        update_dims_(scatter.operands.back().dims()),
        window_(array_dims_.size(), 1) {
    for (int64_t d : attrs_.scatter_indices_batching_dims) point_order_.push_back(d - (d > attrs_.index_vector_dim));
    const Dims point_dims = other_dims(std::ssize(update_dims_), attrs_.update_window_dims);
    point_order_ = concat(point_order_, other_dims(std::ssize(point_dims), point_order_));
    row_dims_ = pick(point_dims, point_order_);
    points_ = pick(update_dims_, row_dims_);
    batches_ = product(pick(array_dims_, attrs_.input_batching_dims));
    classify_window_dims();
  }

  ScatterRows make(int64_t max_narrow_elements) {
    const int64_t rows = product(pick(update_dims_, row_dims_));
    if (std::max(rows, scatter_.shape().elements()) > max_narrow_elements) key_type_ = DType::kI64;
    ScatterRows result{builder_.reshape(keys(), {batches_, rows / batches_}), {}, {window_strides_, known_order()}};
    const size_t count = scatter_.shapes.size();
    for (size_t k = 0; k < count; ++k) {
      Value update = builder_.convert(scatter_.operands[count + 1 + k], scatter_.shapes[k].dtype);
      update = builder_.transpose(update, concat(row_dims_, window_dims_));
      result.updates.push_back(builder_.reshape(update, concat(Dims{rows}, pick(update_dims_, window_dims_))));
    }
    return result;
  }

 private:
  bool is_unique() const { return attrs_.unique_indices || product(points_) == batches_; }

  // Windows can overlap in part only along a dimension in which they can slide. Each position along such a dimension
  // becomes a row of its own, so that two rows cover either the same elements or none in common.
  void classify_window_dims() {
    const Dims spanned =
        other_dims(std::ssize(array_dims_), concat(attrs_.inserted_window_dims, attrs_.input_batching_dims));
    for (size_t i = 0; i < spanned.size(); ++i) {
      const int64_t d = spanned[i];
      const int64_t update_dim = attrs_.update_window_dims[i];
      window_[d] = update_dims_[update_dim];
      const bool slides = contains(attrs_.scatter_dims_to_operand_dims, d) && window_[d] < array_dims_[d];
      const bool splits = slides && window_[d] > 1 && !is_unique();
      (splits ? row_dims_ : window_dims_).push_back(update_dim);
      (splits ? split_strides_ : window_strides_).push_back(strides_[d]);
    }
  }

  ScatterRowsAttrs::Keys known_order() const {
    if (is_unique()) return ScatterRowsAttrs::Keys::kUnique;
    const bool sorted = attrs_.indices_are_sorted && split_strides_.empty() && batches_ == 1;
    return sorted ? ScatterRowsAttrs::Keys::kSorted : ScatterRowsAttrs::Keys::kAny;
  }

  // One component of every index vector, in a type that can hold any size.
  Value component(int64_t number) {
    Value indices = scatter_.operands[scatter_.shapes.size()];
    const int64_t rank = indices.shape().rank();
    if (attrs_.index_vector_dim < rank) {
      const Dims others = pick(indices.dims(), other_dims(rank, Dims{attrs_.index_vector_dim}));
      indices = builder_.reshape(builder_.slice(indices, attrs_.index_vector_dim, number, number + 1), others);
    }
    indices = builder_.transpose(indices, point_order_);
    return bit_width(indices.dtype()) < bit_width(key_type_) ? builder_.convert(indices, key_type_) : indices;
  }

  Value add_scaled(Value key, Value index, int64_t stride) {
    const Value offset = builder_.elementwise(Op::kMultiply, {index, builder_.integer_like(index, stride)});
    return builder_.elementwise(Op::kAdd, {key, offset});
  }

  Value keys() {
    Value key = builder_.constant(Literal::from_integer(key_type_, 0), points_);
    Value fits = builder_.constant(Literal::from_integer(DType::kBool, 1), points_);
    for (int64_t i = 0; i < attrs_.input_batching_dims.size(); ++i) {
      key = add_scaled(key, builder_.iota(key.shape(), i), strides_[attrs_.input_batching_dims[i]]);
    }
    for (int64_t i = 0; i < attrs_.scatter_dims_to_operand_dims.size(); ++i) {
      const int64_t d = attrs_.scatter_dims_to_operand_dims[i];
      const Value start = component(i);
      // As an unsigned number, a negative start is too large.
      const Value magnitude = builder_.convert(start, unsigned_type(bit_width(start.dtype())));
      const Value last_start = builder_.integer_like(magnitude, array_dims_[d] - window_[d]);
      fits = builder_.elementwise(Op::kAnd, {fits, builder_.compare(Direction::kLe, magnitude, last_start)});
      key = add_scaled(key, builder_.convert(start, key_type_), strides_[d]);
    }

    const Dims rows = pick(update_dims_, row_dims_);
    const int64_t point_rank = std::ssize(points_);
    key = builder_.broadcast(key, rows, iota_dims(point_rank));
    fits = builder_.broadcast(fits, rows, iota_dims(point_rank));
    for (int64_t i = 0; i < split_strides_.size(); ++i) {
      key = add_scaled(key, builder_.iota(key.shape(), point_rank + i), split_strides_[i]);
    }
    return builder_.elementwise(Op::kSelect, {fits, key, builder_.integer_like(key, -1)});
  }

  const Instruction& scatter_;
  const ScatterAttrs& attrs_;
  Builder& builder_;
  const Dims array_dims_, strides_, update_dims_;
  DType key_type_ = DType::kI32;
  Dims window_;  // Its size along each dimension of the arrays.

  // A point is the place of one index vector among the indices.
  Dims point_order_;  // The points' dimensions, with the batching ones first.
  Dims points_;       // Their sizes, in that order.
  int64_t batches_ = 1;

  Dims row_dims_, window_dims_;          // The updates' dimensions that count rows, and those within a row.
  Dims split_strides_, window_strides_;  // In the arrays: of the row dimensions after the points', and of the others.
};

}  // namespace

bool suits_atomics(const Instruction& scatter, const DeviceInfo& device) {
  constexpr Op kAtomic[] = {Op::kAdd, Op::kMinimum, Op::kMaximum, Op::kAnd, Op::kOr, Op::kXor};
  const DType dtype = scatter.shapes[0].dtype;
  return device.family == KernelFamily::kGpu && is_integer(dtype) && bit_width(dtype) == 32 &&
         std::ranges::count(kAtomic, lone_operation(*scatter.regions[0])) > 0;
}

ScatterRows scatter_as_rows(const Instruction& scatter, Builder& builder, int64_t max_narrow_elements) {
  return RowMaker(scatter, builder).make(max_narrow_elements);
}

}  // namespace pumice
