#include "graph/sharding.h"

#include <algorithm>

namespace pumice {

Axes prime_axes(int64_t stride, int64_t size) {
  Axes axes;
  for (int64_t prime = 2; size > 1; ++prime) {
    while (size % prime == 0) {
      size /= prime;
      axes.push_back({stride * size, prime});
    }
  }
  return axes;
}

int64_t count_along(std::span<const Axis> axes) {
  int64_t count = 1;
  for (Axis axis : axes) count *= axis.size;
  return count;
}

int64_t position_along(std::span<const Axis> axes, int64_t device) {
  int64_t position = 0;
  for (Axis axis : axes) position = position * axis.size + axis.coordinate(device);
  return position;
}

int64_t moved_along(std::span<const Axis> axes, int64_t position, int64_t device) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); position /= axis++->size) {
    device += (position % axis->size - axis->coordinate(device)) * axis->stride;
  }
  return device;
}

std::vector<Dims> groups_along(std::span<const Axis> axes, int64_t devices) {
  std::vector<Dims> groups;
  for (int64_t first = 0; first < devices; ++first) {
    if (position_along(axes, first) != 0) continue;
    for (int64_t& member : groups.emplace_back(iota_dims(count_along(axes)))) member = moved_along(axes, member, first);
  }
  return groups;
}

bool has_axis(std::span<const Axis> axes, Axis axis) { return std::ranges::find(axes, axis) != axes.end(); }

bool overlaps(std::span<const Axis> axes, Axis axis) {
  const auto is_below = [](Axis low, Axis high) { return high.stride % (low.stride * low.size) == 0; };
  return std::ranges::any_of(axes, [&](Axis other) { return !is_below(axis, other) && !is_below(other, axis); });
}

bool starts_with(std::span<const Axis> axes, std::span<const Axis> start) {
  return start.size() <= axes.size() && std::ranges::equal(axes.first(start.size()), start);
}

Axes dividing_start(std::span<const Axis> axes, int64_t size) {
  Axes start;
  for (Axis axis : axes) {
    if (size % axis.size != 0) break;
    size /= axis.size;
    start.push_back(axis);
  }
  return start;
}

Axes Sharding::all_axes() const {
  Axes all = unreduced;
  for (const Axes& axes : dims) all.insert(all.end(), axes.begin(), axes.end());
  return all;
}

Shape Sharding::shard_of(Shape whole) const {
  for (size_t d = 0; d < dims.size(); ++d) whole.dims[d] /= count_along(dims[d]);
  return whole;
}

Shape manual_shard_of(const Shape& whole, const ShardingRequest& edge) {
  Sharding by_hand = edge.sharding;
  for (Axes& axes : by_hand.dims) std::erase_if(axes, [&](Axis axis) { return !has_axis(edge.manual, axis); });
  return by_hand.shard_of(whole);
}

}  // namespace pumice
