// Finds the fastest variant of each of a plan's launches that has some, by timing them in turn in the user's own calls.
// All give the same bits, so it needs no memory and does no work twice.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/kernel_cache.h"

namespace pumice {

// The choice among the variants of the launches that have one kernel. While it is under way, all are its entrants.
class Contest {
 public:
  struct Entrant {
    KernelCache::Handle kernel;
    int64_t groups = 0;
  };

  const std::vector<Entrant>& entrants() const { return entrants_; }
  bool is_decided() const { return is_decided_; }
  bool is_under_way() const { return entrants_.size() > 1; }

  // Which entrant to time next. Nothing once each has been timed enough.
  std::optional<size_t> next() const;
  void note(double nanoseconds);
  size_t fastest() const;

 private:
  friend class TileSearch;

  std::vector<Entrant> entrants_;
  std::vector<double> times_;  // Round after round.
  int idle_calls_ = 0;         // Since the last time was noted.
  bool is_decided_ = false;
};

// Used by the device's thread only, once it is made.
class TileSearch {
 public:
  // Takes the choices that are on disk.
  TileSearch(std::shared_ptr<Executor> executor, std::shared_ptr<KernelCache> cache, std::shared_ptr<const Plan> plan);

  // By the number of the plan's variants.
  const std::vector<std::shared_ptr<Contest>>& contests() const { return contests_; }

  // Before each call. Tells whether a contest has been replaced, by one that has begun or ended.
  bool advance();

 private:
  // What the thread that compiles the variants shares.
  struct Compilation {
    std::shared_ptr<Executor> executor;
    std::shared_ptr<KernelCache> cache;
    std::shared_ptr<const Plan> plan;
    std::vector<std::vector<Contest::Entrant>> entrants;  // With no kernel where a variant failed.
    std::atomic<bool> has_ended = false;
  };

  std::string key_of(size_t number) const;
  void start_compiling();
  void replace(size_t number, std::vector<Contest::Entrant> entrants);

  const std::shared_ptr<Compilation> compilation_;
  std::vector<std::shared_ptr<Contest>> contests_;
  int64_t calls_ = 0;
};

}  // namespace pumice
