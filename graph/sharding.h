// How an array is divided among the devices of a program, which are numbered from 0.
#pragma once

#include <span>
#include <vector>

#include "graph/shape.h"

namespace pumice {

// A prime factor of a mesh's axis. It has no name, so shardings on different meshes of the same devices compare.
struct Axis {
  int64_t stride = 1;
  int64_t size = 1;

  int64_t coordinate(int64_t device) const { return device / stride % size; }
  bool operator==(const Axis&) const = default;
};

using Axes = std::vector<Axis>;  // Together they count like digits, the first the most significant.

Axes prime_axes(int64_t stride, int64_t size);
int64_t count_along(std::span<const Axis> axes);
int64_t position_along(std::span<const Axis> axes, int64_t device);
// The device that stands at `position` along `axes`, and where `device` does along all others.
int64_t moved_along(std::span<const Axis> axes, int64_t position, int64_t device);
// The sets of devices that differ only along `axes`, each in the order of positions.
std::vector<Dims> groups_along(std::span<const Axis> axes, int64_t devices);

bool has_axis(std::span<const Axis> axes, Axis axis);
bool overlaps(std::span<const Axis> axes,
              Axis axis);  // Whether the coordinate along one tells of that along the other.
bool starts_with(std::span<const Axis> axes, std::span<const Axis> start);
Axes dividing_start(std::span<const Axis> axes, int64_t size);  // As many as cut `size` into equal parts.

// Along an axis that it does not name, all devices hold the same.
struct Sharding {
  std::vector<Axes> dims;  // A device holds the part of each dimension that its position along these names.
  Axes unreduced;          // The array is the sum of what the devices along these hold.

  static Sharding whole(int64_t rank) { return {std::vector<Axes>(rank), {}}; }
  Axes all_axes() const;
  Shape shard_of(Shape whole) const;
  bool operator==(const Sharding&) const = default;
};

// What a program asks of an array.
struct ShardingRequest {
  Sharding sharding;
  std::vector<bool> open;  // For each dimension, whether it may be divided further.
  Axes barred;             // Along which it may not.
  Dims device_order;       // Device device_order[k] holds what device k would. Empty where that changes nothing.
  Axes manual;             // Of a manual computation, at its edge. They come first in their dimensions.

  static ShardingRequest any(int64_t rank) { return {Sharding::whole(rank), std::vector(rank, true)}; }
  bool operator==(const ShardingRequest&) const = default;
};

// The shape that the body of a manual computation sees of an array at its edge.
Shape manual_shard_of(const Shape& whole, const ShardingRequest& edge);

// Device r * partitions + p runs partition p of replica r.
struct DeviceGrid {
  int64_t replicas = 1;
  int64_t partitions = 1;

  int64_t devices() const { return replicas * partitions; }
};

}  // namespace pumice
