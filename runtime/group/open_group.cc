#include "runtime/group/open_group.h"

#include <algorithm>
#include <utility>

#include "analysis/module_group.h"
#include "runtime/bridges.h"
#include "runtime/device.h"
#include "runtime/group/meeting.h"

namespace pumice {
namespace {

struct OpenGroup {
  struct Stage {
    std::string name;
    std::shared_ptr<Executor> executor;
    std::shared_ptr<const ModuleOutline> outline;
  };

  ~OpenGroup() {
    if (!is_closed)
      meeting->fail_all({Code::kCancelled, "the thread that began this module group never called EndGroup"});
  }

  const std::shared_ptr<Meeting> meeting = std::make_shared<Meeting>();
  std::vector<Stage> stages;  // By their numbers in the meeting.
  bool is_closed = false;
};

thread_local std::unique_ptr<OpenGroup> open_group;

std::vector<ChannelPath> channel_paths(const std::vector<OpenGroup::Stage>& stages) {
  std::vector<GroupMember> members;
  members.reserve(stages.size());
  for (const OpenGroup::Stage& stage : stages) members.push_back({stage.name, stage.outline.get()});
  const ModuleGroup group = analyse_group(std::move(members));

  std::vector<ChannelPath> paths;
  for (const ModuleGroup::Channel& channel : group.channels) {
    const Route route{group.nodes[channel.send].member, group.nodes[channel.recv].member, channel.id};
    int64_t bytes = 0;
    for (const Shape& shape : group.nodes[channel.send].step->shapes) bytes += shape.bytes();
    paths.push_back({route, find_channel_bridge(stages[route.from].executor, stages[route.to].executor, bytes)});
  }
  return paths;
}

}  // namespace

void begin_group() {
  if (open_group) fail(Code::kFailedPrecondition, "this thread is starting a module group already");
  open_group = std::make_unique<OpenGroup>();
}

void end_group() {
  const std::unique_ptr<OpenGroup> group = std::exchange(open_group, nullptr);
  if (!group) fail(Code::kFailedPrecondition, "this thread is not starting a module group");
  group->is_closed = true;
  if (const Outcome refusal = outcome_of([&] { group->meeting->seal(channel_paths(group->stages)); })) {
    group->meeting->fail_all(*refusal);
    throw *refusal;
  }
}

std::shared_ptr<Meeting> meeting_for_stage(std::string_view program, const Device& device) {
  if (!open_group) {
    fail(Code::kFailedPrecondition,
         "{} has channels to other devices, so it runs only in a module group: see pumice.group, or BeginGroup",
         program);
  }
  const auto same = std::ranges::find(open_group->stages, device.executor(), &OpenGroup::Stage::executor);
  if (same != open_group->stages.end()) {
    fail(Code::kFailedPrecondition, "each stage of a module group needs a device of its own, but {} has that of {}",
         program, same->name);
  }
  return open_group->meeting;
}

int add_stage(std::string name, const Device& device, std::shared_ptr<const ModuleOutline> outline) {
  open_group->stages.push_back({name, device.executor(), std::move(outline)});
  return open_group->meeting->join(std::move(name));
}

bool has_waiting_stages() { return open_group && !open_group->stages.empty(); }

}  // namespace pumice
