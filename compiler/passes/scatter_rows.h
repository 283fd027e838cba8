// A scatter's indices and updates in the form that ScatterRowsAttrs describes.
#pragma once

#include "compiler/device_info.h"
#include "graph/builder.h"

namespace pumice {

struct ScatterRows {
  Value keys;      // [batches, rows of a batch]. Rows of different batches never have the same key, unless dropped.
  Values updates;  // [all rows, window...], in the types of the results.
  ScatterRowsAttrs attrs;
};

// The rows stand in the order in which the scatter applies them, and attrs.keys says what is known of that order.
ScatterRows scatter_as_rows(const Instruction& scatter, Builder& builder, int64_t max_narrow_elements);

// Whether the rows of a scatter, lowered or not, can meet by atomics: its result is the same in any order.
bool suits_atomics(const Instruction& scatter, const DeviceInfo& device);

}  // namespace pumice
