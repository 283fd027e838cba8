// Collectives, built from `pumice.exchange`, which only moves bytes, and from ordinary operations.
#pragma once

#include "graph/builder.h"

namespace pumice {

using Groups = std::vector<Dims>;

// Combines arrays of one shape, element by element.
using Fold = std::function<Value(Builder&, const Values& parts)>;

// Left to right. Narrow floats are added and multiplied in f32.
Fold fold_with(Op op);

// Every device of a group folds the same parts in the group's order, so all get the same bits, in every run.
class Collectives {
 public:
  Collectives(Builder& builder, int64_t devices) : builder_(builder), devices_(devices) {}

  // Each device is in one group. The groups are equally large, but for those of all_reduce.
  Value all_gather(Value array, int64_t dimension, const Groups& groups);
  Value all_to_all(Value array, int64_t split_dimension, int64_t concat_dimension, const Groups& groups);
  Value reduce_scatter(Value array, int64_t dimension, const Fold& fold, const Groups& groups);
  Value all_reduce(Value array, const Fold& fold, const Groups& groups);
  // The pairs are {source, target}. A source may repeat, and a device that is no target gets zeros.
  Value permute(Value array, const Groups& pairs, std::string_view name = "collective_permute");

  // Each is an i32.
  Value device_number();
  Value position_along(std::span<const Axis> axes);

  Value select(Value scalar_condition, Value chosen, Value otherwise);

 private:
  Value exchange(ExchangeAttrs attrs, Value array);
  Value split_off(Value array, int64_t dimension, int64_t count);
  Value merge_into(Value stack, int64_t dimension);
  Values unstack(Value stack);
  Value reduce_in_two_steps(Value array, const Fold& fold, const Groups& groups);
  Value look_up(const Dims& by_device);

  Builder& builder_;
  const int64_t devices_;
};

}  // namespace pumice
