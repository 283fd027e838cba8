// A device as data, so that a plan can be made for one that is not there.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dtype.h"

namespace pumice {

// What 32-bit offsets reach. A driver may scale them to bytes in 32 bits too.
constexpr int64_t kMostElements = (int64_t{1} << 31) - 1;
constexpr int64_t kMostBytes = int64_t{1} << 32;

enum class Target : uint8_t { kVulkan, kCuda };

enum class KernelFamily : uint8_t {
  kGpu,  // Shared-memory tiles, subgroups, cooperative matrices.
  kCpu,  // Register tiles and no barriers.
};

// One matrix multiply that a subgroup can do as a whole: [m, k] by [k, n]. An f32 input means tf32.
struct MatrixShape {
  int m = 0, n = 0, k = 0;
  DType input = DType::kF16;
  DType accumulator = DType::kF32;
};

// The tiles of matmul_group.kernel: [m, k] by [k, n], whose sums pass through shared memory.
constexpr MatrixShape kGroupMatrixShape{128, 64, 32};

// Driver faults that kernels must work around. The back end's quirk table gives the reason for each.
struct Quirks {
  // Steps that all loops of one thread may take together before the driver silently ends them. 0: no limit.
  int64_t max_loop_steps = 0;
  bool folds_zero = false;  // A float product or quotient with a constant 0 ignores its other operand.
};

// The defaults are what Vulkan guarantees.
struct DeviceInfo {
  std::string name;
  Target target = Target::kVulkan;
  int cuda_architecture = 0;  // 90 for sm_90.
  KernelFamily family = KernelFamily::kGpu;
  int compute_units = 16;  // Groups that run side by side: multiprocessors, or cores. An estimate where unknown.
  int max_group_size = 128;
  int shared_bytes = 16 << 10;
  // Thread t is lane t % subgroup_size of a full subgroup that can shuffle. 1 where the device cannot promise that.
  int subgroup_size = 1;
  // A subgroup is one SIMD register, and the driver makes one vector load of neighbours that all lanes load alike.
  bool merges_uniform_loads = false;
  int64_t max_allocation_bytes = int64_t{1} << 30;
  // A kernel that sees a larger array counts in 64 bits. Only tests lower it.
  int64_t max_narrow_elements = kMostElements;
  bool has_int64 = false;  // Without this and the narrow kinds of storage, Vulkan kernels emulate them.
  bool has_f64 = false;
  bool has_exact_division = false;  // Float quotients and square roots are correctly rounded. Read for Vulkan only.
  bool has_storage8 = false;
  bool has_storage16 = false;
  std::vector<MatrixShape> matrix_shapes;
  // Of a group that can hold f16 matrices as a whole and load them by itself (VK_NV_cooperative_matrix2). 0: none can.
  int group_matrix_threads = 0;
  bool has_matmul_library = false;  // Large products are left unfused, for a vendor's library where that is installed.
  Quirks quirks;
  bool wants_optimisation = true;  // Tests compare with plans that are neither simplified nor fused.
  bool wants_loop_kernels = true;  // And with plans in which no loop is one kernel.

  // Of the SIMD register that kernels are written for. 0 where they are written for threads.
  int simd_lanes() const { return family == KernelFamily::kCpu && merges_uniform_loads ? subgroup_size : 0; }
};

// A typical card of one CUDA architecture.
DeviceInfo cuda_device(int architecture);

// A typical device of the target that a user names on the command line: "vulkan", a family of Vulkan
// devices such as "adreno", or "sm_90" and the like.
DeviceInfo device_for_target(std::string_view target);

}  // namespace pumice
