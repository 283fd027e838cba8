// The two ways in which a meeting reaches members in other processes.
#pragma once

#include "runtime/group/exchange.h"
#include "runtime/group/meeting.h"

namespace pumice {

struct Participant;

// Tells the same meeting in the other processes what the members in this one do. It never waits, and is called under
// the meeting's lock.
class Relay {
 public:
  virtual ~Relay() = default;

  virtual bool is_remote(int member) const = 0;
  virtual void post(const Route& route, const Message& message) = 0;
  virtual void claim(const Route& route) = 0;
  virtual void end(int member) = 0;
  virtual void fail(const Error& error) = 0;
};

// Moves the pieces of exchanges from card to card, in place of messages.
class Carrier {
 public:
  virtual ~Carrier() = default;

  // On the member's thread, which they may step aside from. Every member enters, even one that then exchanges nothing.
  virtual void enter(int member) = 0;
  // None of the pieces is the member's own.
  virtual void exchange(const ExchangeThunk& thunk, const Pieces& pieces, const Participant& self) = 0;

  virtual void fail(const Error& error) = 0;  // Under the meeting's lock.
};

}  // namespace pumice
