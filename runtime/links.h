// What one call talks to.
#pragma once

#include <memory>

namespace pumice {

struct HostChannels;
class Meeting;

struct Links {
  std::shared_ptr<const HostChannels> host;  // An end for each of the plan's transfers to and from the host.
  std::shared_ptr<Meeting> meeting;          // For a plan with exchanges or channels. The call leaves it when it ends.
  int member = 0;
};

}  // namespace pumice
