// What a back end implements to move bytes between cards of different processes without the hosts' help: NCCL.
#pragma once

#include "runtime/executor.h"

namespace pumice {

// One card's place among several. For one thread at a time.
class Communicator {
 public:
  struct Transfer {
    int peer = 0;  // Its rank.
    Region region;
  };

  // Ends what it has on the stream, whether or not the peers are there.
  virtual ~Communicator() = default;

  // Starts to put these on the executor's stream, all at once. Those between two cards meet in order.
  virtual void start(std::span<const Transfer> sends, std::span<const Transfer> receives) = 0;
  // Whether it has joined, and what was started is on the stream. Nothing else may be asked of it before. Throws once
  // it has failed.
  virtual bool is_settled() = 0;
  // Ends what it has on the stream at once. It can then only be destroyed.
  virtual void abort() = 0;
};

// Safe on any thread.
class Fabric {
 public:
  virtual ~Fabric() = default;

  virtual std::string card() const = 0;  // Printable, and different for every card in the world.
  // One card makes an id, with which all join. Joining does not wait.
  virtual std::string make_id() = 0;
  virtual std::unique_ptr<Communicator> join(const std::string& id, int rank, int ranks) = 0;
};

}  // namespace pumice
