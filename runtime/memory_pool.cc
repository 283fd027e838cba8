#include "runtime/memory_pool.h"

#include <algorithm>
#include <vector>

#include "graph/error.h"

namespace pumice {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kLargestSmallBuffer = kMiB / 4;
constexpr int64_t kSmallBlockBytes = 4 * kMiB;
constexpr int64_t kMinLargeBlockBytes = 32 * kMiB;
constexpr int64_t kMaxSharedBlockBytes = 512 * kMiB;
constexpr int64_t kPageBytes = 2 * kMiB;
constexpr int64_t kMaxUnusedBytes = 64 * kMiB;  // More than this is returned before the pool grows.

bool is_small(int64_t bytes) { return bytes <= kLargestSmallBuffer; }

}  // namespace

Lease& Lease::operator=(Lease other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(region_, other.region_);
  std::swap(slab_, other.slab_);
  std::swap(held_bytes_, other.held_bytes_);
  return *this;
}

Lease::~Lease() {
  if (pool_) pool_->give_back(*this);
}

Lease MemoryPool::allocate(int64_t bytes, const std::function<void()>& wait_until_idle) {
  if (bytes > options_.max_block_bytes) {
    fail(Code::kResourceExhausted,
         "out of {} memory: cannot allocate {} at once, as the device's limit is {}. Use smaller arrays", options_.name,
         format_bytes(bytes), format_bytes(options_.max_block_bytes));
  }
  const int64_t held_bytes = round_up(std::max<int64_t>(bytes + options_.padding_bytes, 1), kAlignment);
  std::optional<Gap> gap = best_gap(held_bytes, /*any_slab=*/false);
  if (!gap) gap = grow(held_bytes, wait_until_idle);
  if (!gap) gap = best_gap(held_bytes, /*any_slab=*/true);
  if (gap) return take(gap->slab, gap->offset, bytes, held_bytes);

  const MemoryStats now = stats();
  fail(Code::kResourceExhausted,
       "out of {0} memory: cannot allocate {1} with {2} in use ({3} held from the driver) of the {0}'s {4}. "
       "Free some arrays, use smaller ones, or close other programs on the {0}",
       options_.name, format_bytes(bytes), format_bytes(now.bytes_in_use), format_bytes(now.pool_bytes),
       format_bytes(now.bytes_limit));
}

MemoryStats MemoryPool::stats() const {
  const std::lock_guard lock(mutex_);
  MemoryStats stats = stats_;
  stats.bytes_limit = options_.limit_bytes;
  stats.largest_free_bytes = gaps_.empty() ? 0 : gaps_.rbegin()->bytes;
  return stats;
}

void MemoryPool::clear_peaks() {
  const std::lock_guard lock(mutex_);
  stats_.peak_bytes_in_use = stats_.bytes_in_use;
  stats_.peak_pool_bytes = stats_.pool_bytes;
  stats_.largest_allocation_bytes = stats_.allocations = 0;
}

std::optional<MemoryPool::Gap> MemoryPool::best_gap(int64_t bytes, bool any_slab) const {
  const std::lock_guard lock(mutex_);
  // A buffer that lives long must not pin a block that is far larger than itself.
  const int64_t largest_fitting_block = std::max(8 * bytes, kMaxSharedBlockBytes);
  for (auto gap = gaps_.lower_bound({bytes, 0, 0}); gap != gaps_.end(); ++gap) {
    const Slab& slab = slabs_.at(gap->slab);
    if (any_slab || (slab.for_small == is_small(bytes) && slab.block->bytes <= largest_fitting_block)) return *gap;
  }
  return {};
}

std::optional<MemoryPool::Gap> MemoryPool::grow(int64_t bytes, const std::function<void()>& wait_until_idle) {
  if (is_small(bytes) || unused_slab_bytes() <= kMaxUnusedBytes) {
    if (const auto gap = add_slab(preferred_block_bytes(bytes), is_small(bytes))) return gap;
  }
  wait_until_idle();
  drop_unused_slabs();
  const auto gap = add_slab(preferred_block_bytes(bytes), is_small(bytes));
  return gap ? gap : add_slab(bytes, is_small(bytes));
}

// Blocks grow with the pool, as a driver may allow only 4096.
int64_t MemoryPool::preferred_block_bytes(int64_t bytes) const {
  const int64_t shared = std::clamp(stats().pool_bytes / 16, kMinLargeBlockBytes, kMaxSharedBlockBytes);
  const int64_t wanted = is_small(bytes) ? kSmallBlockBytes : std::max<int64_t>(shared / bytes, 1) * bytes;
  return std::max(bytes, std::min(round_up(wanted, kPageBytes), options_.max_block_bytes));
}

std::optional<MemoryPool::Gap> MemoryPool::add_slab(int64_t block_bytes, bool for_small) {
  if (stats().pool_bytes + block_bytes > options_.limit_bytes) return {};
  std::unique_ptr<Block> block = source_(block_bytes);
  if (!block) return {};

  const std::lock_guard lock(mutex_);
  const Gap gap{block_bytes, next_slab_++, 0};
  slabs_[gap.slab] = {std::move(block), for_small, {}};
  insert_gap(gap);
  stats_.pool_bytes += block_bytes;
  stats_.peak_pool_bytes = std::max(stats_.peak_pool_bytes, stats_.pool_bytes);
  return gap;
}

int64_t MemoryPool::unused_slab_bytes() const {
  const std::lock_guard lock(mutex_);
  int64_t bytes = 0;
  for (const auto& [id, slab] : slabs_) bytes += slab.is_unused() ? slab.block->bytes : 0;
  return bytes;
}

void MemoryPool::drop_unused_slabs() {
  std::vector<std::unique_ptr<Block>> dropped;  // Freed after the lock is.
  const std::lock_guard lock(mutex_);
  for (auto& [id, slab] : slabs_) {
    if (!slab.is_unused()) continue;
    erase_gap({slab.block->bytes, id, 0});
    stats_.pool_bytes -= slab.block->bytes;
    dropped.push_back(std::move(slab.block));
  }
  std::erase_if(slabs_, [](const auto& entry) { return !entry.second.block; });
}

Lease MemoryPool::take(int64_t slab_id, int64_t offset, int64_t bytes, int64_t held_bytes) {
  const std::lock_guard lock(mutex_);
  const Slab& slab = slabs_.at(slab_id);
  // Since the gap was found, another thread may have returned a neighbour and so made it longer.
  const auto [start, length] = *std::prev(slab.gaps.upper_bound(offset));
  erase_gap({length, slab_id, start});
  if (length > held_bytes) insert_gap({length - held_bytes, slab_id, start + held_bytes});

  stats_.bytes_in_use += held_bytes;
  stats_.peak_bytes_in_use = std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
  stats_.largest_allocation_bytes = std::max(stats_.largest_allocation_bytes, held_bytes);
  ++stats_.allocations;

  Lease lease;
  lease.pool_ = shared_from_this();
  lease.region_ = {slab.block.get(), start, bytes};
  lease.slab_ = slab_id;
  lease.held_bytes_ = held_bytes;
  return lease;
}

void MemoryPool::give_back(const Lease& lease) {
  const std::lock_guard lock(mutex_);
  stats_.bytes_in_use -= lease.held_bytes_;
  const std::map<int64_t, int64_t>& gaps = slabs_.at(lease.slab_).gaps;
  int64_t start = lease.region_.offset;
  int64_t end = start + lease.held_bytes_;
  if (const auto after = gaps.find(end); after != gaps.end()) {
    end += after->second;
    erase_gap({after->second, lease.slab_, after->first});
  }
  const auto before = std::make_reverse_iterator(gaps.lower_bound(start));
  if (before != gaps.rend() && before->first + before->second == start) {
    start = before->first;
    erase_gap({before->second, lease.slab_, before->first});
  }
  insert_gap({end - start, lease.slab_, start});
}

void MemoryPool::insert_gap(const Gap& gap) {
  slabs_.at(gap.slab).gaps.emplace(gap.offset, gap.bytes);
  gaps_.insert(gap);
}

void MemoryPool::erase_gap(const Gap& gap) {
  slabs_.at(gap.slab).gaps.erase(gap.offset);
  gaps_.erase(gap);
}

std::string format_bytes(int64_t bytes) {
  if (bytes < kMiB) return fmt::format("{} bytes", bytes);
  const double mebibytes = static_cast<double>(bytes) / kMiB;
  return mebibytes < 1024 ? fmt::format("{:.2f} MiB", mebibytes) : fmt::format("{:.2f} GiB", mebibytes / 1024);
}

}  // namespace pumice
