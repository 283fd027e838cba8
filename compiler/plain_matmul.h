// Products that a vendor's library can take as they lie in memory.
#pragma once

#include <optional>

#include "compiler/device_info.h"
#include "compiler/plan.h"
#include "graph/graph.h"

namespace pumice {

// Whether a dot_general of f32 may round its operands to tf32: its precision allows that, and it is large enough to
// gain.
bool may_use_tf32(const Instruction& dot);

// The array that a library would read for an operand of a dot_general. It takes a transpose as a layout.
Value library_source(Value operand);

// Describes a dot_general that is worth a call of the device's library, even at the cost of what could be fused with
// it.
std::optional<PlainMatmul> plain_matmul(const Instruction& dot, const DeviceInfo& device);

// The same for any device and depth: a product of two strided matrices of 128 lines or more, 16 bytes apart.
std::optional<PlainMatmul> strided_product(const Instruction& dot);

}  // namespace pumice
