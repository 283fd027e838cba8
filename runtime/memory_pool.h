// Cuts a few large blocks of the driver's into many buffers.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>

#include "runtime/executor.h"
#include "runtime/memory_stats.h"

namespace pumice {

class MemoryPool;

// Memory that returns to its pool when this is destroyed, on any thread. The pool lives as long as its leases.
class Lease {
 public:
  Lease() = default;
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease other) noexcept;
  ~Lease();

  explicit operator bool() const { return pool_ != nullptr; }
  const Region& region() const { return region_; }

 private:
  friend class MemoryPool;

  std::shared_ptr<MemoryPool> pool_;
  Region region_;
  int64_t slab_ = 0;
  int64_t held_bytes_ = 0;  // With padding.
};

// Memory is reused as soon as it returns, though the device may still be working on it. That is safe because all of
// its users are on one stream. Only giving a block back to the driver needs the device to be idle.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  static constexpr int64_t kAlignment = 256;

  using BlockSource = std::function<std::unique_ptr<Block>(int64_t bytes)>;  // Gives null where it has no more.

  struct Options {
    int64_t limit_bytes = 0;
    int64_t max_block_bytes = 0;
    int64_t padding_bytes = 0;         // Kept unused after each lease.
    std::string_view name = "device";  // Of the memory, for errors.
  };

  MemoryPool(BlockSource source, const Options& options) : source_(std::move(source)), options_(options) {}

  // From one thread only. Even an empty lease has an address. Throws kResourceExhausted.
  Lease allocate(int64_t bytes, const std::function<void()>& wait_until_idle);

  MemoryStats stats() const;
  void clear_peaks();  // They start again from what is in use.

 private:
  friend class Lease;

  struct Slab {
    std::unique_ptr<Block> block;
    bool for_small = false;           // Small buffers keep to their own blocks, so that they never pin a large one.
    std::map<int64_t, int64_t> gaps;  // From offset to bytes. No two touch.

    bool is_unused() const { return !gaps.empty() && gaps.begin()->second == block->bytes; }
  };
  struct Gap {
    int64_t bytes, slab, offset;
    auto operator<=>(const Gap&) const = default;
  };

  std::optional<Gap> best_gap(int64_t bytes, bool any_slab) const;
  std::optional<Gap> grow(int64_t bytes, const std::function<void()>& wait_until_idle);
  std::optional<Gap> add_slab(int64_t block_bytes, bool for_small);
  int64_t preferred_block_bytes(int64_t bytes) const;
  int64_t unused_slab_bytes() const;
  void drop_unused_slabs();
  Lease take(int64_t slab, int64_t offset, int64_t bytes, int64_t held_bytes);
  void give_back(const Lease& lease);
  void insert_gap(const Gap& gap);
  void erase_gap(const Gap& gap);

  const BlockSource source_;
  const Options options_;
  mutable std::mutex mutex_;  // Never held across a call to the driver.
  std::map<int64_t, Slab> slabs_;
  std::set<Gap> gaps_;
  int64_t next_slab_ = 0;
  MemoryStats stats_;
};

std::string format_bytes(int64_t bytes);  // "1.50 MiB"

}  // namespace pumice
