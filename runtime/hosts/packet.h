// What the meetings of two processes tell each other, and its form on a wire.
#pragma once

#include "runtime/group/meeting.h"
#include "runtime/hosts/wire.h"

namespace pumice {

// The same in every process that makes the call.
struct CallId {
  Dims devices;        // Their ids, by member.
  int64_t number = 0;  // Among the calls on these devices.
  auto operator<=>(const CallId&) const = default;
};

struct Packet {
  enum class Kind : uint8_t { kMessage, kClaim, kEnd, kFailure, kFarewell };

  Kind kind = Kind::kFarewell;
  CallId call;
  Route route;  // For kEnd, `from` is the member.
  Dims rounds;
  HostBytes bytes;
  int64_t size = 0;
  Outcome failure;
};

// Sending a farewell ends only once the other process has received all that came before.
void send_packet(Wire& wire, const Packet& packet);
Packet receive_packet(Wire& wire);

}  // namespace pumice
