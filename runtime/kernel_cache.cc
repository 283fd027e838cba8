#include "runtime/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "runtime/digest.h"
#include "runtime/event.h"
#include "runtime/system.h"

namespace pumice {
namespace {

// Takes no more items after one has thrown, and throws that error.
void for_each_in_parallel(size_t count, const std::function<void(size_t)>& action) {
  std::atomic<size_t> next = 0;
  std::vector<Outcome> outcomes(count);
  const auto drain = [&] {
    for (size_t i; (i = next++) < count;) {
      outcomes[i] = outcome_of([&] { action(i); });
      if (outcomes[i]) next = count;
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min<size_t>(count, host_cores())) helpers.emplace_back(drain);
    drain();
  }
  for (const Outcome& outcome : outcomes) {
    if (outcome) throw *outcome;
  }
}

std::string key_of(const Kernel& kernel) { return fmt::format("{} {}", kernel.group_size, digest(kernel.text)); }

}  // namespace

std::vector<KernelCache::Handle> KernelCache::load(std::span<const Kernel> kernels, const KernelBinaries& known) {
  std::vector<Handle> handles;
  std::vector<size_t> missing;
  for (const Kernel& kernel : kernels) {
    handles.push_back(find(key_of(kernel)));
    if (!handles.back()) missing.push_back(handles.size() - 1);
  }
  for_each_in_parallel(missing.size(), [&](size_t i) {
    const Kernel& kernel = kernels[missing[i]];
    if (const Outcome failure = outcome_of([&] { handles[missing[i]] = build(kernel, known); })) {
      fail(failure->code(), "kernel {}: {}", kernel.name, failure->what());
    }
    insert(key_of(kernel), handles[missing[i]]);
  });
  return handles;
}

KernelBinaries KernelCache::stored_binaries(std::span<const Kernel> kernels) const {
  KernelBinaries binaries;
  for (const Kernel& kernel : kernels) {
    const std::string key = disk_key(kernel_source(kernel, executor_.info()));
    if (std::optional<std::string> binary = disk_.find(key)) binaries[digest(key)] = std::move(*binary);
  }
  return binaries;
}

KernelCache::Handle KernelCache::build(const Kernel& kernel, const KernelBinaries& known) {
  const std::string source = kernel_source(kernel, executor_.info());
  const std::string key = disk_key(source);
  if (const auto found = known.find(digest(key)); found != known.end()) return executor_.load(kernel, found->second);
  std::optional<std::string> binary = disk_.find(key);
  if (!binary) {
    binary = executor_.compile(source);
    disk_.store(key, *binary);
  }
  return executor_.load(kernel, *binary);
}

KernelCache::Handle KernelCache::find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto position = positions_.find(key);
  if (position == positions_.end()) {
    const auto dropped = dropped_.extract(key);
    Handle kernel = dropped ? dropped.mapped().lock() : nullptr;
    if (kernel) keep(key, kernel);
    return kernel;
  }
  entries_.splice(entries_.begin(), entries_, position->second);
  return entries_.front().second;
}

void KernelCache::insert(const std::string& key, const Handle& kernel) {
  const std::lock_guard lock(mutex_);
  if (!positions_.contains(key)) keep(key, kernel);
}

void KernelCache::keep(const std::string& key, const Handle& kernel) {
  entries_.emplace_front(key, kernel);
  positions_[key] = entries_.begin();
  if (entries_.size() <= capacity_) return;
  positions_.erase(entries_.back().first);
  dropped_[entries_.back().first] = entries_.back().second;
  entries_.pop_back();
  if (dropped_.size() < next_sweep_) return;
  std::erase_if(dropped_, [](const auto& entry) { return entry.second.expired(); });
  next_sweep_ = 2 * dropped_.size();
}

}  // namespace pumice
