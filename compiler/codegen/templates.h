// One function for each kind of fusion: it picks a template and its sizes for the device.
// Some result of the fusion has elements, though an operand may have none.
#pragma once

#include "compiler/codegen/launch.h"

namespace pumice {

// Any instructions may be fused before these heroes, and elementwise ones after.
Launches emit_loop(const Instruction& fusion, const DeviceInfo& device);
Launches emit_reduce(const Instruction& fusion, const DeviceInfo& device);
Launches emit_reduce_window(const Instruction& fusion, const DeviceInfo& device);
Launches emit_convolution(const Instruction& fusion, const DeviceInfo& device);
Launches emit_dft(const Instruction& fusion, const DeviceInfo& device);
Launches emit_matmul(const Instruction& fusion, const DeviceInfo& device);

// For a fusion of several parts. Those that can be parts of one have the same text here.
Launches emit_parts(const Instruction& fusion, const DeviceInfo& device);
std::optional<std::string> kernel_as_part(const Instruction& fusion, const DeviceInfo& device);

// The results of these fusions are their hero's, all of them and in order.
Launches emit_next_count(const Instruction& fusion, const DeviceInfo& device);
Launches emit_linalg(const Instruction& fusion, const DeviceInfo& device);
Launches emit_scan(const Instruction& fusion, const DeviceInfo& device);
Launches emit_sort(const Instruction& fusion, const DeviceInfo& device);

// The same, and each result already holds the array to be updated.
Launches emit_update_slice(const Instruction& fusion, const DeviceInfo& device);
Launches emit_scatter(const Instruction& fusion, const DeviceInfo& device);

}  // namespace pumice
