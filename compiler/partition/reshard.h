// Turns an array's shard in one sharding into its shard in another.
#pragma once

#include "graph/collectives.h"

namespace pumice::partition {

struct Shard {
  Value value;
  Sharding sharding;
};

// `fold` combines what the devices along unreduced axes hold.
Value reshard(Shard from, const Sharding& to, Builder& builder, int64_t devices,
              const Fold& fold = fold_with(Op::kAdd));

// About the bytes that a device receives for that.
int64_t reshard_cost(const Shape& whole, const Sharding& from, const Sharding& to);

// Where this device's part starts in a dimension that `axes` cut into parts of `length`, as a scalar of `dtype`.
Value shard_start(const Axes& axes, int64_t length, DType dtype, Builder& builder, int64_t devices);

}  // namespace pumice::partition
