// A module group is a set of programs, one for each device, that talk over numbered channels. This pairs the ends of
// each channel, and finds the companions: the loops, conditionals and calls of different programs that go together.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/module_outline.h"

namespace pumice {

struct GroupMember {
  std::string name;              // For messages.
  const ModuleOutline* outline;  // It must outlive the group.
};

struct ModuleGroup {
  static constexpr int kNone = -1;

  // A step of an outline, with its place in the group. Nodes are numbered by member, then in program order.
  struct Node {
    const OutlineStep* step;
    int member;
    int parent;    // The node that encloses it, or kNone.
    int region;    // Which of the parent's regions it stands in.
    int previous;  // The node before it in that region, or kNone.
  };

  struct Channel {
    int64_t id;
    int send = kNone, recv = kNone;  // Nodes.
  };

  std::vector<GroupMember> members;
  std::vector<Node> nodes;
  std::vector<Channel> channels;             // By ascending id.
  std::vector<std::vector<int>> companions;  // Each set has two nodes or more, of different members.

  // Outermost first: "while body", "branch 1", "call". Empty in an entry computation.
  std::vector<std::string> nest(int node) const;
  std::string describe(int node) const;  // With its member.
};

// Takes time linear in the outlines, but for sorting the channels. Throws kFailedPrecondition, naming the instructions,
//   - unless each channel has one send and one recv, in different members, with equal shapes;
//   - unless the two have the same nest, and no member has two companions in one set;
//   - where the group would deadlock (analysis/module_group_order.h).
ModuleGroup analyse_group(std::vector<GroupMember> members);

}  // namespace pumice
