#include "runtime/tile_search.h"

#include <algorithm>
#include <limits>

#include "runtime/background.h"
#include "runtime/digest.h"
#include "runtime/event.h"

namespace pumice {
namespace {

// A program that runs once or twice would never repay the compiling.
constexpr int64_t kCallsBeforeSearch = 3;
// The first only warms a kernel up.
constexpr size_t kTimedRounds = 4;
// The compiler's own choice stays unless another beats it by more than noise does.
constexpr double kWinningShare = 0.97;
// The host decides every branch and loop around a contest, so one whose launch does not run is given up.
constexpr int kMostIdleCalls = 3;

}  // namespace

std::optional<size_t> Contest::next() const {
  if (times_.size() >= kTimedRounds * entrants_.size()) return std::nullopt;
  return times_.size() % entrants_.size();
}

// A time of 0 is one that the device's clock garbled.
void Contest::note(double nanoseconds) {
  times_.push_back(nanoseconds > 0 ? nanoseconds : std::numeric_limits<double>::infinity());
  idle_calls_ = 0;
}

size_t Contest::fastest() const {
  std::vector<double> least(entrants_.size(), std::numeric_limits<double>::infinity());
  for (size_t k = least.size(); k < times_.size(); ++k)
    least[k % least.size()] = std::min(least[k % least.size()], times_[k]);
  least[0] *= kWinningShare;
  return std::ranges::min_element(least) - least.begin();
}

TileSearch::TileSearch(std::shared_ptr<Executor> executor, std::shared_ptr<KernelCache> cache,
                       std::shared_ptr<const Plan> plan)
    : compilation_(new Compilation{std::move(executor), std::move(cache), std::move(plan)}) {
  const auto& all = compilation_->plan->variants;
  compilation_->entrants.resize(all.size());
  contests_.resize(all.size());
  for (size_t number = 0; number < all.size(); ++number) {
    const std::optional<std::string> stored = compilation_->cache->disk().find(key_of(number));
    const auto found =
        std::ranges::find_if(all[number], [&](const Variant& each) { return digest(each.kernel.text) == stored; });
    const auto enter = [&](const Variant& variant) {
      replace(number, {{compilation_->cache->load({&variant.kernel, 1})[0], variant.groups}});
    };
    if (found == all[number].end() || outcome_of([&] { enter(*found); })) enter(all[number][0]);
    contests_[number]->is_decided_ = found != all[number].end() || !compilation_->executor->limits().has_timestamps;
  }
  if (!std::ranges::all_of(contests_, &Contest::is_decided))
    outcome_of([&] { compilation_->executor->start_compiler(); });
}

std::string TileSearch::key_of(size_t number) const {
  const Executor& executor = *compilation_->executor;
  std::string key = fmt::format("fastest on {}, {}", executor.info().name, executor.compiler_identity());
  for (const Variant& variant : compilation_->plan->variants[number]) key += ' ' + digest(variant.kernel.text);
  return key;
}

void TileSearch::replace(size_t number, std::vector<Contest::Entrant> entrants) {
  contests_[number] = std::make_shared<Contest>();
  contests_[number]->entrants_ = std::move(entrants);
}

void TileSearch::start_compiling() {
  for (size_t number = 0; number < contests_.size(); ++number) {
    if (contests_[number]->is_decided_) continue;
    for (const Variant& variant : compilation_->plan->variants[number]) {
      run_in_background([shared = std::weak_ptr(compilation_), number, &variant] {
        const std::shared_ptr<Compilation> compilation = shared.lock();
        if (!compilation) return;
        Contest::Entrant& entrant = compilation->entrants[number].emplace_back(nullptr, variant.groups);
        outcome_of([&] { entrant.kernel = compilation->cache->load({&variant.kernel, 1})[0]; });
      });
    }
  }
  run_in_background([shared = std::weak_ptr(compilation_)] {
    if (const std::shared_ptr<Compilation> compilation = shared.lock()) compilation->has_ended = true;
  });
}

bool TileSearch::advance() {
  if (std::ranges::all_of(contests_, &Contest::is_decided)) return false;
  if (++calls_ == kCallsBeforeSearch) outcome_of([&] { start_compiling(); });  // The call needs no search.
  if (!compilation_->has_ended) return false;

  bool has_changed = false;
  for (size_t number = 0; number < contests_.size(); ++number) {
    const std::shared_ptr<Contest> contest = contests_[number];
    std::vector<Contest::Entrant> compiled = std::exchange(compilation_->entrants[number], {});
    if (!compiled.empty() &&
        std::ranges::all_of(compiled, [](const Contest::Entrant& each) { return each.kernel != nullptr; })) {
      replace(number, std::move(compiled));
      has_changed = true;
      continue;
    }
    if (contest->is_under_way()) {
      const bool has_ended = !contest->next();
      if (!has_ended && ++contest->idle_calls_ <= kMostIdleCalls) continue;
      const size_t winner = has_ended ? contest->fastest() : 0;
      if (has_ended)
        compilation_->cache->disk().store(key_of(number),
                                          digest(compilation_->plan->variants[number][winner].kernel.text));
      replace(number, {contest->entrants_[winner]});
      has_changed = true;
    }
    contests_[number]->is_decided_ = true;
  }
  return has_changed;
}

}  // namespace pumice
