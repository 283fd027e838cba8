// The analysis against a model of the channels, on many random groups. tests/python/test_random_groups.py runs fewer on
// devices.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <utility>

#include "analysis/module_group.h"

namespace pumice {
namespace {

constexpr int kMostMembers = 4;

// Writes all programs at once, in an order that can run, and then swaps some neighbours. Companions agree: the
// `channel` of a loop or a conditional, which the analysis ignores, is the number that decides its course.
class GroupMaker {
 public:
  GroupMaker(int seed, bool with_cases) : random_(seed), with_cases_(with_cases) {}

  std::vector<ModuleOutline> make() { return region(iota_dims(2 + below(kMostMembers - 1)), 3); }

 private:
  int below(size_t limit) { return static_cast<int>(random_() % limit); }

  Dims shuffled(Dims members) {
    for (size_t i = members.size(); i > 1; --i) std::swap(members[i - 1], members[below(i)]);
    return members;
  }

  std::vector<ModuleOutline> region(const Dims& members, int depth) {
    std::vector<ModuleOutline> outlines(kMostMembers);
    for (int count = below(4) + (depth == 3); count > 0; --count) {
      Dims chosen = shuffled(members);
      if (depth > 0 && below(3) == 0) {
        chosen.resize(2 + below(chosen.size() - 1));
        add_control(chosen, depth, outlines);
      } else {
        outlines[chosen[0]].push_back({.op = Op::kSend, .channel = ++numbers_});
        outlines[chosen[1]].push_back({.op = Op::kRecv, .channel = numbers_});
      }
    }
    for (ModuleOutline& steps : outlines) {
      if (steps.size() > 1 && below(2) == 0) std::swap(steps[below(steps.size())], steps[below(steps.size())]);
    }
    return outlines;
  }

  void add_control(const Dims& members, int depth, std::vector<ModuleOutline>& outlines) {
    const Op op = std::array{Op::kWhile, Op::kCall, Op::kCase}[below(with_cases_ ? 3 : 2)];
    std::vector<OutlineStep> steps(kMostMembers, {.op = op, .channel = ++numbers_});
    for (int k = 0; k < (op == Op::kCall ? 1 : 2); ++k) {
      std::vector<ModuleOutline> inner = region(members, depth - 1);
      for (int64_t member : members) steps[member].regions.push_back(std::move(inner[member]));
    }
    for (int64_t member : members) {
      if (std::ranges::all_of(steps[member].regions, &ModuleOutline::empty)) continue;
      outlines[member].push_back(std::move(steps[member]));
    }
  }

  std::mt19937 random_;
  const bool with_cases_;
  int numbers_ = 0;
};

// The transfers that a program makes. Each loop makes `trips` rounds, and `path` tells the rounds apart.
void unroll_transfers(const ModuleOutline& steps, int trips, int64_t path, std::vector<const OutlineStep*>& transfers) {
  for (const OutlineStep& step : steps) {
    if (step.is_transfer()) transfers.push_back(&step);
    if (step.op == Op::kCall) unroll_transfers(step.regions[0], trips, path, transfers);
    if (step.op == Op::kCase) unroll_transfers(step.regions[(step.channel + path) % 2], trips, path, transfers);
    for (int round = 0; step.op == Op::kWhile && round <= trips; ++round) {
      unroll_transfers(step.regions[0], trips, 3 * path + round, transfers);
      if (round < trips) unroll_transfers(step.regions[1], trips, 3 * path + round, transfers);
    }
  }
}

bool runs_to_its_end(const std::vector<ModuleOutline>& outlines, int trips) {
  std::vector<std::vector<const OutlineStep*>> left(outlines.size());
  for (size_t k = 0; k < outlines.size(); ++k) {
    unroll_transfers(outlines[k], trips, 0, left[k]);
    std::ranges::reverse(left[k]);
  }
  std::set<int64_t> full;  // The channels whose one place is taken.
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (auto& transfers : left) {
      for (; !transfers.empty(); transfers.pop_back(), has_moved = true) {
        const OutlineStep& next = *transfers.back();
        if (next.op == Op::kSend ? !full.insert(next.channel).second : !full.erase(next.channel)) break;
      }
    }
  }
  return full.empty() && std::ranges::all_of(left, [](const auto& transfers) { return transfers.empty(); });
}

bool is_accepted(const std::vector<ModuleOutline>& outlines) {
  std::vector<GroupMember> members;
  for (const ModuleOutline& outline : outlines) members.push_back({std::to_string(members.size()), &outline});
  try {
    analyse_group(std::move(members));
    return true;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("deadlock"));
    return false;
  }
}

TEST(RandomGroups, G5_NoAcceptedGroupDeadlocks) {
  constexpr int kSeeds = 3000;
  int accepted = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const std::vector<ModuleOutline> outlines = GroupMaker(seed, true).make();
    if (!is_accepted(outlines)) continue;
    ++accepted;
    for (int trips : {0, 1, 4}) ASSERT_TRUE(runs_to_its_end(outlines, trips)) << "seed " << seed;
  }
  EXPECT_GT(accepted, kSeeds / 4);
  EXPECT_GT(kSeeds - accepted, kSeeds / 10);
}

// Each buffer on the way lets a loop run one round ahead of a companion, so a few rounds can hide a cycle.
TEST(RandomGroups, G5_ARefusedGroupWithoutConditionalsDoesDeadlock) {
  constexpr int kSeeds = 2000;
  int refused = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const std::vector<ModuleOutline> outlines = GroupMaker(seed, false).make();
    if (is_accepted(outlines)) continue;
    ++refused;
    ASSERT_FALSE(runs_to_its_end(outlines, kMostMembers + 1)) << "seed " << seed;
  }
  EXPECT_GT(refused, kSeeds / 10);
}

}  // namespace
}  // namespace pumice
