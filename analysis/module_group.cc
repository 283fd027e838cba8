#include "analysis/module_group.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/disjoint_sets.h"
#include "analysis/module_group_order.h"

namespace pumice {
namespace {

constexpr int kNoNode = ModuleGroup::kNone;

void add_group_nodes(ModuleGroup& group, int member, const ModuleOutline& steps, int parent, int region) {
  int previous = kNoNode;
  for (const OutlineStep& step : steps) {
    const int node = static_cast<int>(group.nodes.size());
    group.nodes.push_back({&step, member, parent, region, previous});
    for (int k = 0; k < step.regions.size(); ++k) add_group_nodes(group, member, step.regions[k], node, k);
    previous = node;
  }
}

std::string shapes_text(const std::vector<Shape>& shapes) {
  std::vector<std::string> texts;
  for (const Shape& shape : shapes) texts.push_back(to_string(shape));
  return fmt::format("({})", fmt::join(texts, ", "));
}

void check_channel_ends(const ModuleGroup& group, const ModuleGroup::Channel& channel) {
  if (channel.send == kNoNode || channel.recv == kNoNode) {
    fail(Code::kFailedPrecondition, "{} has no {} in any program of the module group",
         group.describe(std::max(channel.send, channel.recv)), channel.send == kNoNode ? "send" : "recv");
  }
  const ModuleGroup::Node &send = group.nodes[channel.send], &recv = group.nodes[channel.recv];
  if (send.member == recv.member) {
    fail(Code::kFailedPrecondition, "a channel's ends must be in different modules, but {} and {} are in the same",
         group.describe(channel.send), group.describe(channel.recv));
  }
  if (send.step->shapes != recv.step->shapes) {
    fail(Code::kFailedPrecondition, "a channel's ends must have equal shapes, but {} has {} and {} has {}",
         group.describe(channel.send), shapes_text(send.step->shapes), group.describe(channel.recv),
         shapes_text(recv.step->shapes));
  }
}

void pair_channel_ends(ModuleGroup& group) {
  std::map<int64_t, ModuleGroup::Channel> by_id;
  for (int node = 0; node < group.nodes.size(); ++node) {
    const OutlineStep& step = *group.nodes[node].step;
    if (!step.is_transfer()) continue;
    ModuleGroup::Channel& channel = by_id.try_emplace(step.channel, ModuleGroup::Channel{step.channel}).first->second;
    int& end = step.op == Op::kSend ? channel.send : channel.recv;
    if (end != kNoNode) {
      fail(Code::kFailedPrecondition,
           "channel {} must have exactly one {}, but has {} and {}. Each call of a function counts", step.channel,
           op_info(step.op).short_name(), group.describe(end), group.describe(node));
    }
    end = node;
  }
  for (const auto& [id, channel] : by_id) {
    check_channel_ends(group, channel);
    group.channels.push_back(channel);
  }
}

[[noreturn]] void refuse_nests(const ModuleGroup& group, const ModuleGroup::Channel& channel) {
  const auto place = [&](int node) {
    std::vector<std::string> levels = group.nest(node);
    for (int level = node, k = std::ssize(levels); k-- > 0;) {
      level = group.nodes[level].parent;
      levels[k] += fmt::format(" ({})", describe(*group.nodes[level].step));
    }
    levels.insert(levels.begin(), "entry");
    return fmt::format("{} stands in {}", group.describe(node), fmt::join(levels, " > "));
  };
  fail(Code::kFailedPrecondition, "a channel's ends must have the same nest, but {}, and {}", place(channel.send),
       place(channel.recv));
}

// Stops at a pair that are companions already, since all that is around them has been compared.
void join_nests(const ModuleGroup& group, const ModuleGroup::Channel& channel, DisjointSets& sets) {
  const ModuleGroup::Node *a = &group.nodes[channel.send], *b = &group.nodes[channel.recv];
  while (a->parent != kNoNode && b->parent != kNoNode) {
    const ModuleGroup::Node &around_a = group.nodes[a->parent], &around_b = group.nodes[b->parent];
    if (around_a.step->op != around_b.step->op || a->region != b->region) refuse_nests(group, channel);
    if (sets.find(a->parent) == sets.find(b->parent)) return;
    sets.join(a->parent, b->parent);
    a = &around_a;
    b = &around_b;
  }
  if (a->parent != b->parent) refuse_nests(group, channel);
}

void find_companions(ModuleGroup& group) {
  DisjointSets sets(static_cast<int>(group.nodes.size()));
  for (const ModuleGroup::Channel& channel : group.channels) join_nests(group, channel, sets);

  std::vector<int> positions(group.nodes.size(), kNoNode);  // Of each representative's set.
  for (int node = 0; node < group.nodes.size(); ++node) {
    if (group.nodes[node].step->is_transfer()) continue;
    int& position = positions[sets.find(node)];
    if (position == kNoNode) {
      position = static_cast<int>(group.companions.size());
      group.companions.emplace_back();
    }
    std::vector<int>& set = group.companions[position];
    if (!set.empty() && group.nodes[set.back()].member == group.nodes[node].member) {
      fail(Code::kFailedPrecondition,
           "the nests of their channels make {} and {} companions, but a set of companions can have only one "
           "instruction of each module",
           group.describe(set.back()), group.describe(node));
    }
    set.push_back(node);
  }
}

}  // namespace

std::vector<std::string> ModuleGroup::nest(int node) const {
  std::vector<std::string> levels;
  for (; nodes[node].parent != kNone; node = nodes[node].parent) {
    const Op around = nodes[nodes[node].parent].step->op;
    const int region = nodes[node].region;
    if (around == Op::kWhile) levels.emplace_back(region == 0 ? "while condition" : "while body");
    if (around == Op::kCase) levels.push_back(fmt::format("branch {}", region));
    if (around == Op::kCall) levels.emplace_back("call");
  }
  std::ranges::reverse(levels);
  return levels;
}

std::string ModuleGroup::describe(int node) const {
  return fmt::format("{} of {}", pumice::describe(*nodes[node].step), members[nodes[node].member].name);
}

ModuleGroup analyse_group(std::vector<GroupMember> members) {
  ModuleGroup group{std::move(members)};
  for (int k = 0; k < group.members.size(); ++k) add_group_nodes(group, k, *group.members[k].outline, kNoNode, 0);
  pair_channel_ends(group);
  find_companions(group);
  check_group_order(group);
  return group;
}

}  // namespace pumice
