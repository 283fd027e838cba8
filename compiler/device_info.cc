#include "compiler/device_info.h"

#include <charconv>
#include <map>

#include "graph/error.h"

namespace pumice {
namespace {

// What the discrete GPUs of NVIDIA, AMD and Intel have in common. Their matrix shapes differ, so it has none.
DeviceInfo typical_gpu() {
  return {.name = "a typical Vulkan GPU",
          .compute_units = 48,
          .max_group_size = 1024,
          .shared_bytes = 48 << 10,
          .subgroup_size = 32,
          .max_allocation_bytes = int64_t{1} << 31,
          .has_int64 = true,
          .has_f64 = true,
          .has_storage8 = true,
          .has_storage16 = true};
}

DeviceInfo typical_nvidia() {
  DeviceInfo device = typical_gpu();
  device.name = "an NVIDIA GPU under Vulkan";
  device.matrix_shapes = {{16, 16, 16}};
  device.group_matrix_threads = 256;
  return device;
}

// Each is the poorest of its family that Pumice means to run on. docs/devices.md has the sources.
const std::map<std::string_view, DeviceInfo>& vulkan_families() {
  static const std::map<std::string_view, DeviceInfo> kFamilies = {
      {"vulkan", typical_gpu()},
      {"adreno",
       {.name = "an Adreno GPU",
        .compute_units = 2,
        .max_group_size = 1024,
        .shared_bytes = 32 << 10,
        .subgroup_size = 64,
        .has_int64 = true}},
      {"amd",
       {.name = "an AMD RDNA3 GPU",
        .compute_units = 48,
        .max_group_size = 1024,
        .shared_bytes = 64 << 10,
        .subgroup_size = 32,
        .max_allocation_bytes = int64_t{1} << 31,
        .has_int64 = true,
        .has_f64 = true,
        .has_storage8 = true,
        .has_storage16 = true,
        .matrix_shapes = {{16, 16, 16}}}},
      {"intel",
       {.name = "an Intel GPU",
        .compute_units = 8,
        .max_group_size = 1024,
        .shared_bytes = 32 << 10,
        .subgroup_size = 32,
        .has_storage8 = true,
        .has_storage16 = true}},
      {"moltenvk",
       {.name = "an Apple GPU under MoltenVK",
        .compute_units = 8,
        .max_group_size = 1024,
        .shared_bytes = 32 << 10,
        .subgroup_size = 32,
        .has_storage8 = true,
        .has_storage16 = true}},
      {"nvidia", typical_nvidia()},
      {"raspberry-pi", {.name = "a Raspberry Pi", .compute_units = 1, .max_group_size = 256}},
  };
  return kFamilies;
}

}  // namespace

DeviceInfo cuda_device(int architecture) {
  DeviceInfo device = typical_gpu();
  device.name = fmt::format("a typical sm_{} card", architecture);
  device.target = Target::kCuda;
  device.cuda_architecture = architecture;
  device.max_allocation_bytes = int64_t{1} << 36;
  device.has_matmul_library = true;
  if (architecture >= 75) {
    device.matrix_shapes = {{16, 16, 16, DType::kF16, DType::kF32},
                            {16, 16, 32, DType::kI8, DType::kI32},
                            {16, 16, 32, DType::kU8, DType::kU32}};
  }
  if (architecture >= 80) {
    device.matrix_shapes.push_back({16, 16, 16, DType::kBF16, DType::kF32});
    device.matrix_shapes.push_back({16, 16, 8, DType::kF32, DType::kF32});
  }
  return device;
}

DeviceInfo device_for_target(std::string_view target) {
  if (vulkan_families().contains(target)) return vulkan_families().at(target);
  constexpr std::string_view kCudaPrefix = "sm_";
  if (int architecture = 0; target.starts_with(kCudaPrefix)) {
    const char* end = target.data() + target.size();
    const auto parsed = std::from_chars(target.data() + kCudaPrefix.size(), end, architecture);
    if (parsed.ptr == end && architecture > 0) return cuda_device(architecture);
  }
  std::string names;
  for (const auto& [name, device] : vulkan_families()) names += fmt::format("{}, ", name);
  fail(Code::kInvalidArgument, "unknown target \"{}\"; the targets are {}and sm_90 and the like", target, names);
}

}  // namespace pumice
