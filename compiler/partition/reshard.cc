#include "compiler/partition/reshard.h"

#include <algorithm>

namespace pumice::partition {
namespace {

Axes axes_without(Axes axes, const Axes& removed) {
  std::erase_if(axes, [&](Axis axis) { return has_axis(removed, axis); });
  return axes;
}

void append_axes(Axes& axes, const Axes& more) { axes.insert(axes.end(), more.begin(), more.end()); }

// Each step brings the sharding closer, and tells whether it could. The steps that shrink the shard are tried first.
class Resharder {
 public:
  Resharder(Shard from, const Sharding& to, Builder& builder, int64_t devices, const Fold& fold)
      : value_(from.value),
        now_(std::move(from.sharding)),
        to_(to),
        builder_(builder),
        collectives_(builder, devices),
        devices_(devices),
        fold_(fold) {}

  Value run() && {
    while (in_any_dimension(&Resharder::slice) || in_any_dimension(&Resharder::reduce_scatter) || all_reduce() ||
           in_any_dimension(&Resharder::all_to_all) || permute() || in_any_dimension(&Resharder::gather)) {
    }
    if (const Axes fresh = axes_without(to_.unreduced, now_.unreduced); !fresh.empty()) {
      const Value is_other = builder_.convert(collectives_.position_along(fresh), DType::kBool);
      value_ = collectives_.select(is_other, builder_.zeros(value_.shape()), value_);
    }
    return value_;
  }

 private:
  bool in_any_dimension(bool (Resharder::*step)(int64_t)) {
    return std::ranges::any_of(iota_dims(std::ssize(now_.dims)), std::bind_front(step, this));
  }

  // The axes that are next to join a dimension, for as long as they `qualify`.
  Axes coming(int64_t d, const std::function<bool(Axis)>& qualifies) const {
    if (!starts_with(to_.dims[d], now_.dims[d])) return {};
    const auto first = to_.dims[d].begin() + std::ssize(now_.dims[d]);
    return {first, std::find_if_not(first, to_.dims[d].end(), qualifies)};
  }

  Values starts(int64_t d, const Axes& axes, int64_t length) {
    const DType dtype = length * count_along(axes) > INT32_MAX ? DType::kI64 : DType::kI32;
    Values starts(now_.dims.size(), builder_.zeros({dtype}));
    starts[d] = shard_start(axes, length, dtype, builder_, devices_);
    return starts;
  }

  bool slice(int64_t d) {
    const Axes axes = coming(d, [&](Axis axis) { return !overlaps(now_.all_axes(), axis); });
    if (axes.empty()) return false;
    Shape part = value_.shape();
    Values operands = starts(d, axes, part.dims[d] /= count_along(axes));
    operands.insert(operands.begin(), value_);
    value_ = builder_.add_value(Op::kDynamicSlice, operands, part);
    append_axes(now_.dims[d], axes);
    return true;
  }

  bool reduce_scatter(int64_t d) {
    const Axes axes = coming(d, [&](Axis axis) { return has_axis(now_.unreduced, axis); });
    if (axes.empty()) return false;
    value_ = collectives_.reduce_scatter(value_, d, fold_, groups_along(axes, devices_));
    append_axes(now_.dims[d], axes);
    now_.unreduced = axes_without(now_.unreduced, axes);
    return true;
  }

  bool all_reduce() {
    const Axes axes = axes_without(now_.unreduced, to_.unreduced);
    if (axes.empty()) return false;
    value_ = collectives_.all_reduce(value_, fold_, groups_along(axes, devices_));
    now_.unreduced = axes_without(now_.unreduced, axes);
    return true;
  }

  // Moves the last axes of another dimension to this one.
  bool all_to_all(int64_t d) {
    const Axes wanted = coming(d, [](Axis) { return true; });
    for (int64_t other = 0; other < std::ssize(now_.dims) && !wanted.empty(); ++other) {
      Axes& source = now_.dims[other];
      const Axes axes(std::ranges::find(source, wanted[0]), source.end());
      if (axes.empty() || !starts_with(wanted, axes)) continue;
      value_ = collectives_.all_to_all(value_, d, other, groups_along(axes, devices_));
      source.resize(source.size() - axes.size());
      append_axes(now_.dims[d], axes);
      return true;
    }
    return false;
  }

  // The parts are the right ones, on the wrong devices.
  bool permute() {
    const auto count = [](const Axes& axes) { return count_along(axes); };
    if (now_.dims == to_.dims || !std::ranges::equal(now_.dims, to_.dims, {}, count, count)) return false;
    Groups pairs;
    for (int64_t target = 0; target < devices_; ++target) {
      int64_t source = target;
      for (size_t d = 0; d < now_.dims.size(); ++d) {
        source = moved_along(now_.dims[d], position_along(to_.dims[d], target), source);
      }
      pairs.push_back({source, target});
    }
    value_ = collectives_.permute(value_, pairs);
    now_.dims = to_.dims;
    return true;
  }

  // Where a sum is wanted, a part among zeros is a term of it.
  bool gather(int64_t d) {
    Axes& own = now_.dims[d];
    const Axes axes(std::ranges::mismatch(own, to_.dims[d]).in1, own.end());
    if (axes.empty()) return false;
    own.resize(own.size() - axes.size());
    if (!axes_without(axes, to_.unreduced).empty()) {
      value_ = collectives_.all_gather(value_, d, groups_along(axes, devices_));
      return true;
    }
    Shape larger = value_.shape();
    Values operands = starts(d, axes, larger.dims[d]);
    larger.dims[d] *= count_along(axes);
    operands.insert(operands.begin(), {builder_.zeros(larger), value_});
    value_ = builder_.add_value(Op::kDynamicUpdateSlice, operands, larger);
    append_axes(now_.unreduced, axes);
    return true;
  }

  Value value_;
  Sharding now_;
  const Sharding& to_;
  Builder& builder_;
  Collectives collectives_;
  const int64_t devices_;
  const Fold& fold_;
};

}  // namespace

Value reshard(Shard from, const Sharding& to, Builder& builder, int64_t devices, const Fold& fold) {
  if (from.sharding == to) return from.value;
  return Resharder(std::move(from), to, builder, devices, fold).run();
}

int64_t reshard_cost(const Shape& whole, const Sharding& from, const Sharding& to) {
  const int64_t before = from.shard_of(whole).bytes(), after = to.shard_of(whole).bytes();
  if (!axes_without(from.unreduced, to.unreduced).empty()) return before + after;
  const auto only_shrinks = [](const Axes& now, const Axes& wanted) { return starts_with(wanted, now); };
  return std::ranges::equal(from.dims, to.dims, only_shrinks) ? 0 : after;
}

Value shard_start(const Axes& axes, int64_t length, DType dtype, Builder& builder, int64_t devices) {
  const Value position = builder.convert(Collectives(builder, devices).position_along(axes), dtype);
  return builder.elementwise(Op::kMultiply, {position, builder.integer_like(position, length)});
}

}  // namespace pumice::partition
