// A plan, loaded on one device.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compiler/plan.h"
#include "runtime/buffer.h"
#include "runtime/device.h"
#include "runtime/event.h"
#include "runtime/links.h"

namespace pumice {

class LoadedPlan;
struct ProfileRequest;

struct Execution {
  std::vector<std::unique_ptr<Buffer>> results;
  Event done;
};

// Destroying it never waits: calls in flight keep what they need.
class Executable {
 public:
  // Compiles and loads the kernels, in parallel. Throws where the driver refuses one.
  Executable(Device& device, std::shared_ptr<const Plan> plan, const KernelBinaries& known = {}, int device_number = 0);

  Device& device() const { return device_; }
  const Plan& plan() const { return *plan_; }
  int device_number() const { return device_number_; }  // Among the plan's devices.
  // A call with either needs a meeting.
  bool has_exchanges() const { return has_exchanges_; }
  bool has_channels() const { return has_channels_; }

  // Throws what execute() would, and changes nothing.
  void check(std::span<Buffer* const> arguments, std::span<const int64_t> kept, const Links& links) const;

  // Queues one call, from any thread. Deletes the arguments that the plan takes as donated, except those whose
  // positions are in `kept`. Throws kInvalidArgument, and deletes nothing, for a wrong count, shape or device, a
  // deleted argument, or a donated one that is passed twice. Any empty buffer serves as a token. With a `request` the
  // call is profiled, which throws kUnimplemented on a device with no timestamps.
  //
  // The calls with transfers of any kind or with tokens that one thread makes
  // run in order. A token among the results is an empty array of bools that is ready when the call has ended, even
  // where that failed: a host chains its calls by tokens, and one error must not fail all that follow.
  Execution execute(std::span<Buffer* const> arguments, std::span<const int64_t> kept = {},
                    std::shared_ptr<const ProfileRequest> request = nullptr, Links links = {}) const;

 private:
  void note_transfers(const Thunk& thunk);
  void check_links(const Links& links) const;

  Device& device_;
  int device_number_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<LoadedPlan> loaded_;
  std::vector<const TransferThunk*> transfers_;
  bool has_exchanges_ = false;
  bool has_channels_ = false;
};

}  // namespace pumice
