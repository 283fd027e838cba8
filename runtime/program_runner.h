// Walks a program on the device's thread.
#pragma once

#include <functional>
#include <span>

#include "runtime/program.h"

namespace pumice {

struct DeviceContext;
struct Links;
class Profiler;

// Where one call's memory is.
struct CallMemory {
  std::span<const Region> allocations;
  std::span<const DeviceAddress> table;
  DeviceAddress table_address = 0;      // The same for every call of a program.
  std::function<void()> restore_table;  // For after a host transfer, during which other calls may have run.
};

// Puts one call on the stream. It waits for the device only to read a predicate, for a transfer
// or to bound the work in flight.
// A program runs always with a profiler or never, and with one it must leave every choice to the host.
void run_program(DeviceContext& context, const Plan& plan, Program& program, const CallMemory& memory,
                 const Links& links, Profiler* profiler);

}  // namespace pumice
