// Fusions that reduce each row of an array and go on to use the totals in that row, as softmax and layer norm do.
#pragma once

#include <optional>

#include "compiler/codegen/launch.h"

namespace pumice {

struct Rows {
  int64_t count = 0, length = 0;
  bool operator==(const Rows&) const = default;
};

// Those of a fusion whose heroes reduce its last dimensions in any order, where one team for each row is fast enough.
std::optional<Rows> rows_of(const Instruction& fusion, const DeviceInfo& device);

// Whether the fusion, as part of a kernel for `rows`, would read these operands only at the thread's own place: at the
// row, or at the element that it is reducing or writing.
bool reads_own_places(const Instruction& fusion, const Rows& rows, const std::vector<int>& operands);

// For a fusion of reductions: whether it holds more than the plain template can do.
bool needs_row_kernel(const Instruction& fusion);
// That, or the row kernel is the faster.
bool suits_row_kernel(const Instruction& fusion, const DeviceInfo& device);

Launches emit_rows(const Instruction& fusion, const DeviceInfo& device);

}  // namespace pumice
