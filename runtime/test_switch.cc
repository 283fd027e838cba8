#include "runtime/test_switch.h"

#include <algorithm>

#include "runtime/system.h"

namespace pumice {
namespace {

void keep_within(DeviceInfo& info, const DeviceInfo& other) {
  info.family = other.family;
  info.compute_units = other.compute_units;
  info.max_group_size = std::min(info.max_group_size, other.max_group_size);
  info.shared_bytes = std::min(info.shared_bytes, other.shared_bytes);
  info.max_allocation_bytes = std::min(info.max_allocation_bytes, other.max_allocation_bytes);
  if (other.subgroup_size == 1) info.subgroup_size = 1;
  if (other.matrix_shapes.empty()) info.matrix_shapes.clear();
  if (other.group_matrix_threads == 0) info.group_matrix_threads = 0;
  info.merges_uniform_loads &= other.merges_uniform_loads;
  info.has_exact_division &= other.has_exact_division;
  info.has_int64 &= other.has_int64;
  info.has_f64 &= other.has_f64;
  info.has_storage8 &= other.has_storage8;
  info.has_storage16 &= other.has_storage16;
}

}  // namespace

void withhold_features_for_tests(DeviceInfo& info) {
  constexpr int64_t kLoweredLimit = 1000;
  const std::string_view names = environment("PUMICE_TEST_WITHOUT");
  const auto keeps = [&](std::string_view name) { return names.find(name) == std::string_view::npos; };
  info.has_int64 &= keeps("int64");
  info.has_f64 &= keeps("f64");
  info.has_storage8 &= keeps("storage8");
  info.has_storage16 &= keeps("storage16");
  if (!keeps("group_matrices")) info.group_matrix_threads = 0;
  if (!keeps("offsets32")) info.max_narrow_elements = kLoweredLimit;
  info.wants_optimisation = keeps("optimisation");
  info.wants_loop_kernels = info.wants_optimisation && keeps("loop_kernels");
  if (const std::string_view target = environment("PUMICE_TEST_AS"); !target.empty())
    keep_within(info, device_for_target(target));
}

}  // namespace pumice
