// One call's side of a meeting, on its device's thread.
#pragma once

#include <span>

#include "compiler/plan.h"
#include "runtime/executor.h"
#include "runtime/group/meeting.h"

namespace pumice {

struct DeviceContext;

struct Participant {
  DeviceContext& context;
  Meeting& meeting;
  int member;
  const Dims& rounds;  // Of the loops that it is in.
  std::function<Region(const Slice&)> region_of;

  // Starts to download arrays, one after another, into one message. The device may then overwrite them.
  Message start_message(std::span<const Slice> arrays) const;
};

// Both step aside where they wait. In the first, `member` is the device's number.
void run_exchange(const ExchangeThunk& thunk, const Participant& self);
void run_channel_step(const ChannelThunk& thunk, const Participant& self);

}  // namespace pumice
