// Pumice declares CUDA's functions itself. This compares them with NVIDIA's headers.
#include <gtest/gtest.h>

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
// Declares each symbol under its own name, where otherwise a name is a macro for the newest version.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <nvrtc.h>
#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif
#if __has_include(<nccl.h>)
#include <nccl.h>
#endif
#endif

#if CUDA_VERSION >= 12040

#include <type_traits>

#include "backend_cuda/blas_api.h"
#include "backend_cuda/driver.h"
#include "backend_cuda/nccl_api.h"
#include "backend_cuda/nvrtc.h"

namespace pumice::cuda {
namespace {

template <typename Ours, typename Theirs>
constexpr bool kAlike = false;

#ifdef CUBLAS_VER_MAJOR
template <>
constexpr bool kAlike<blas::ProductDescription, cublasLtMatmulDescOpaque_t> = true;
template <>
constexpr bool kAlike<blas::LayoutDescription, cublasLtMatrixLayoutOpaque_t> = true;
template <>
constexpr bool kAlike<blas::PreferenceDescription, cublasLtMatmulPreferenceOpaque_t> = true;
template <>
constexpr bool kAlike<blas::Algorithm, cublasLtMatmulAlgo_t> = true;  // Which it begins with.
#endif
#ifdef NCCL_MAJOR
template <>
constexpr bool kAlike<nccl::Config, ncclConfig_t> = true;  // Which begins with it.
#endif
template <>
constexpr bool kAlike<DeviceAddress, void*> = true;
template <>
constexpr bool kAlike<DeviceAddress, const void*> = true;

// Whether C passes the two alike. A void* of ours stands for any pointer, and fields are compared further down.
template <typename Ours, typename Theirs>
constexpr bool are_alike() {
  if constexpr (std::is_same_v<Ours, Theirs> || std::is_void_v<Ours> || kAlike<Ours, Theirs>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return are_alike<std::remove_cv_t<std::remove_pointer_t<Ours>>, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
  } else if constexpr (std::is_enum_v<Theirs>) {
    return (std::is_enum_v<Ours> || std::is_integral_v<Ours>)&&sizeof(Ours) == sizeof(Theirs);
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else if constexpr (std::is_class_v<Ours> && std::is_class_v<Theirs> &&
                       requires { sizeof(Ours) + sizeof(Theirs); }) {
    return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs);
  } else {
    return false;
  }
}

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
requires(sizeof...(Ours) == sizeof...(Theirs)) constexpr bool kAlike<OurResult(Ours...), TheirResult(Theirs...)> =
    are_alike<OurResult, TheirResult>() && (are_alike<Ours, Theirs>() && ...);

static_assert(!kAlike<int(int), int(size_t)> && !kAlike<int(int), int(int, int)> &&
              !kAlike<int(StreamHandle), int(CUevent)>);

#define EXPECT_SIGNATURE(symbol, ...) EXPECT_TRUE((kAlike<Result(__VA_ARGS__), decltype(::symbol)>)) << #symbol;
#define EXPECT_CONSTANT(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))
#define EXPECT_FIELD(ours, theirs) EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs))

TEST(Declarations,
     DriverFunctions){PUMICE_CUDA_FUNCTIONS(EXPECT_SIGNATURE) PUMICE_CUDA_CONDITIONAL_FUNCTIONS(EXPECT_SIGNATURE)}

TEST(Declarations, NvrtcFunctions) {
  using Program = nvrtcProgram;
  PUMICE_NVRTC_FUNCTIONS(EXPECT_SIGNATURE)
  EXPECT_TRUE((kAlike<const char*(int), decltype(::nvrtcGetErrorString)>));
  EXPECT_CONSTANT(0, NVRTC_SUCCESS);
}

TEST(Declarations, Constants) {
  EXPECT_CONSTANT(Result::kSuccess, CUDA_SUCCESS);
  EXPECT_CONSTANT(Result::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_CONSTANT(Result::kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_CONSTANT(Result::kNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_CONSTANT(Attribute::kSharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  EXPECT_CONSTANT(Attribute::kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_CONSTANT(Attribute::kHasWatchdog, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
  EXPECT_CONSTANT(Attribute::kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_CONSTANT(Attribute::kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_CONSTANT(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_CONSTANT(kEventBlockingSync, CU_EVENT_BLOCKING_SYNC);
  EXPECT_CONSTANT(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_CONSTANT(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_CONSTANT(ConditionType::kIf, CU_GRAPH_COND_TYPE_IF);
  EXPECT_CONSTANT(ConditionType::kWhile, CU_GRAPH_COND_TYPE_WHILE);
  EXPECT_CONSTANT(ConditionalNodeParams().node_type, CU_GRAPH_NODE_TYPE_CONDITIONAL);
}

TEST(Declarations, KernelNodeParams) {
  using Ours = KernelNodeParams;
  using Theirs = CUDA_KERNEL_NODE_PARAMS_v2;
  EXPECT_FIELD(function, func);
  EXPECT_FIELD(grid, gridDimX);
  EXPECT_FIELD(block, blockDimX);
  EXPECT_FIELD(shared_bytes, sharedMemBytes);
  EXPECT_FIELD(parameters, kernelParams);
  EXPECT_FIELD(extra, extra);
  EXPECT_FIELD(kernel, kern);
  EXPECT_FIELD(context, ctx);
}

TEST(Declarations, ConditionalNodeParams) {
  using Ours = ConditionalNodeParams;
  using Theirs = CUgraphNodeParams;
  EXPECT_FIELD(node_type, type);
  EXPECT_FIELD(handle, conditional.handle);
  EXPECT_FIELD(type, conditional.type);
  EXPECT_FIELD(size, conditional.size);
  EXPECT_FIELD(bodies, conditional.phGraph_out);
  EXPECT_FIELD(context, conditional.ctx);
}

TEST(Declarations, ExternalMemory) {
  using Ours = ExternalMemoryDescription;
  using Theirs = CUDA_EXTERNAL_MEMORY_HANDLE_DESC;
  EXPECT_CONSTANT(Ours().type, CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD);
  EXPECT_CONSTANT(kExternalMemoryDedicated, CUDA_EXTERNAL_MEMORY_DEDICATED);
  EXPECT_FIELD(file, handle.fd);
  EXPECT_FIELD(size, size);
  EXPECT_FIELD(flags, flags);
}

TEST(Declarations, ExternalBuffer) {
  using Ours = ExternalBufferDescription;
  using Theirs = CUDA_EXTERNAL_MEMORY_BUFFER_DESC;
  EXPECT_FIELD(offset, offset);
  EXPECT_FIELD(size, size);
  EXPECT_FIELD(flags, flags);
}

TEST(Declarations, ExternalSemaphore) {
  using Ours = ExternalSemaphoreDescription;
  using Theirs = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC;
  EXPECT_CONSTANT(Ours().type, CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD);
  EXPECT_FIELD(file, handle.fd);
  EXPECT_FIELD(flags, flags);
}

TEST(Declarations, ExternalSemaphoreParams) {
  using Ours = ExternalSemaphoreParams;
  const auto compare = []<typename Theirs>(Theirs) {
    EXPECT_FIELD(value, params.fence.value);
    EXPECT_FIELD(flags, flags);
  };
  compare(CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS{});
  compare(CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS{});
}

#ifdef CUBLAS_VER_MAJOR
TEST(Declarations, Blas) {
  using namespace blas;
  PUMICE_BLAS_FUNCTIONS(EXPECT_SIGNATURE)
  EXPECT_CONSTANT(Status::kSuccess, CUBLAS_STATUS_SUCCESS);
  EXPECT_CONSTANT(Status::kAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED);
  EXPECT_CONSTANT(Status::kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_CONSTANT(DataType::kF32, CUDA_R_32F);
  EXPECT_CONSTANT(DataType::kF64, CUDA_R_64F);
  EXPECT_CONSTANT(DataType::kF16, CUDA_R_16F);
  EXPECT_CONSTANT(DataType::kBF16, CUDA_R_16BF);
  EXPECT_CONSTANT(ComputeType::kF32, CUBLAS_COMPUTE_32F);
  EXPECT_CONSTANT(ComputeType::kF64, CUBLAS_COMPUTE_64F);
  EXPECT_CONSTANT(ComputeType::kTf32, CUBLAS_COMPUTE_32F_FAST_TF32);
  EXPECT_CONSTANT(ProductAttribute::kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
  EXPECT_CONSTANT(ProductAttribute::kTransposeB, CUBLASLT_MATMUL_DESC_TRANSB);
  EXPECT_CONSTANT(true, CUBLAS_OP_T);
  EXPECT_CONSTANT(LayoutAttribute::kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  EXPECT_CONSTANT(LayoutAttribute::kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  EXPECT_CONSTANT(PreferenceAttribute::kWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  EXPECT_CONSTANT(PreferenceAttribute::kReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
  EXPECT_CONSTANT(PreferenceAttribute::kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
  EXPECT_CONSTANT(PreferenceAttribute::kAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
  EXPECT_CONSTANT(PreferenceAttribute::kAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
  EXPECT_CONSTANT(PreferenceAttribute::kAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
  EXPECT_CONSTANT(kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);

  using Ours = Algorithm;
  using Theirs = cublasLtMatmulHeuristicResult_t;
  EXPECT_FIELD(opaque, algo);
  EXPECT_FIELD(workspace_bytes, workspaceSize);
  EXPECT_FIELD(state, state);
}
#endif

#ifdef NCCL_MAJOR
TEST(Declarations, Nccl) {
  using namespace nccl;
  using Result = Status;
  PUMICE_NCCL_FUNCTIONS(EXPECT_SIGNATURE)
  EXPECT_TRUE((kAlike<const char*(Status), decltype(::ncclGetErrorString)>));
  EXPECT_CONSTANT(Status::kSuccess, ncclSuccess);
  EXPECT_CONSTANT(Status::kSystemError, ncclSystemError);
  EXPECT_CONSTANT(Status::kInvalidUsage, ncclInvalidUsage);
  EXPECT_CONSTANT(Status::kRemoteError, ncclRemoteError);
  EXPECT_CONSTANT(Status::kInProgress, ncclInProgress);
  EXPECT_CONSTANT(DataType::kU8, ncclUint8);
  EXPECT_CONSTANT(kOldestVersion, NCCL_VERSION(2, 14, 0));

  using Ours = Config;
  using Theirs = ncclConfig_t;
  const Theirs unset = NCCL_CONFIG_INITIALIZER;
  EXPECT_EQ(Ours().magic, unset.magic);
  EXPECT_EQ(Ours().cluster_size, unset.cgaClusterSize);
  EXPECT_FIELD(size, size);
  EXPECT_FIELD(magic, magic);
  EXPECT_FIELD(version, version);
  EXPECT_FIELD(blocking, blocking);
  EXPECT_FIELD(cluster_size, cgaClusterSize);
  EXPECT_EQ(sizeof(Ours), offsetof(Theirs, minCTAs));
}
#endif

}  // namespace
}  // namespace pumice::cuda

#else

TEST(Declarations, All) { GTEST_SKIP() << "The headers of CUDA 12.4 or later are not installed."; }

#endif
