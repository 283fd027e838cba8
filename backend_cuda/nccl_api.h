// The part of NCCL 2.14 and later that Pumice uses, declared here so that building needs no NCCL.
#pragma once

#include <limits>

#include "backend_cuda/driver.h"

namespace pumice::cuda::nccl {

enum class Status : int { kSuccess = 0, kSystemError = 2, kInvalidUsage = 5, kRemoteError = 6, kInProgress = 7 };
enum class DataType : int { kU8 = 1 };

constexpr int kOldestVersion = 21400;  // The first whose calls need not block.

using Handle = struct ncclComm*;

struct UniqueId {
  char bytes[128] = {};
};

// The start of ncclConfig_t. NCCL reads `size` bytes, and takes its defaults for the rest.
struct Config {
  size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = kOldestVersion;
  int blocking = 0;
  int cluster_size = std::numeric_limits<int>::min();  // Unset. It would else be padding.
};

// X(symbol, parameters...)
#define PUMICE_NCCL_FUNCTIONS(X)                                          \
  X(ncclGetVersion, int*)                                                 \
  X(ncclGetUniqueId, UniqueId*)                                           \
  X(ncclCommInitRankConfig, Handle*, int, UniqueId, int, Config*)         \
  X(ncclCommGetAsyncError, Handle, Status*)                               \
  X(ncclCommFinalize, Handle)                                             \
  X(ncclCommAbort, Handle)                                                \
  X(ncclGroupStart, void)                                                 \
  X(ncclGroupEnd, void)                                                   \
  X(ncclSend, DeviceAddress, size_t, DataType, int, Handle, StreamHandle) \
  X(ncclRecv, DeviceAddress, size_t, DataType, int, Handle, StreamHandle)

struct Library {
#define PUMICE_NCCL_MEMBER(symbol, ...) Status (*symbol)(__VA_ARGS__) = nullptr;
  PUMICE_NCCL_FUNCTIONS(PUMICE_NCCL_MEMBER)
#undef PUMICE_NCCL_MEMBER
  const char* (*ncclGetErrorString)(Status) = nullptr;
};

}  // namespace pumice::cuda::nccl
