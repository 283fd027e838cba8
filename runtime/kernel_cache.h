// Compiles and loads each kernel text once.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/disk_cache.h"
#include "runtime/executor.h"
#include "runtime/kernel_binaries.h"

namespace pumice {

// Safe on any thread. It keeps the `capacity` kernels that were asked for last, and also finds those that executables
// keep. The capacity is small because a driver may hold half a megabyte of the host's memory for each.
class KernelCache {
 public:
  using Handle = std::shared_ptr<const LoadedKernel>;

  KernelCache(Executor& executor, DiskCache disk, size_t capacity = 256)
      : executor_(executor), disk_(std::move(disk)), capacity_(capacity) {}

  // Those that are new compile in parallel, unless they are among `known`.
  std::vector<Handle> load(std::span<const Kernel> kernels, const KernelBinaries& known = {});

  // Those that are on disk. It compiles none.
  KernelBinaries stored_binaries(std::span<const Kernel> kernels) const;
  const DiskCache& disk() const { return disk_; }

 private:
  using Entries = std::list<std::pair<std::string, Handle>>;

  Handle find(const std::string& key);
  void insert(const std::string& key, const Handle& kernel);
  void keep(const std::string& key, const Handle& kernel);  // With the lock held.
  Handle build(const Kernel& kernel, const KernelBinaries& known);
  std::string disk_key(const std::string& source) const { return executor_.compiler_identity() + '\n' + source; }

  Executor& executor_;
  const DiskCache disk_;
  const size_t capacity_;
  std::mutex mutex_;
  Entries entries_;  // The newest first.
  std::unordered_map<std::string, Entries::iterator> positions_;
  std::unordered_map<std::string, std::weak_ptr<const LoadedKernel>> dropped_;
  size_t next_sweep_ = 0;  // The size of `dropped_` at which those that are gone are erased.
};

}  // namespace pumice
