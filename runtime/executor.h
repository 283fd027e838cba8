// All that a back end implements: memory, kernels, recordings and one stream. Failures are thrown as Error.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/device_info.h"
#include "compiler/kernel.h"
#include "runtime/commands.h"

namespace pumice {

enum class MemoryKind : uint8_t {
  kDevice,  // What kernels use.
  kHost,    // Mapped and pinned, for transfers.
};

// One allocation of the driver's.
struct Block {
  virtual ~Block() = default;
  DeviceAddress address = 0;
  int64_t bytes = 0;
  uint8_t* mapped = nullptr;  // Coherent. Set for kHost, and for kDevice where the host reaches it at full speed.
};

struct Region {
  const Block* block = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;

  DeviceAddress address() const { return block->address + offset; }
  uint8_t* mapped() const { return block->mapped ? block->mapped + offset : nullptr; }
  Region part(int64_t start, int64_t length) const { return {block, offset + start, length}; }
};

class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};

class Recording {
 public:
  virtual ~Recording() = default;
  // A library cannot read the table, so a recording of its call is told the launch's addresses before each replay.
  virtual void bind(std::span<const DeviceAddress> /*arguments*/) {}
};

struct ExecutorLimits {
  int64_t memory_bytes = 0;
  int64_t max_groups = 65535;   // Of one dispatch.
  int64_t submission_work = 0;  // The LaunchThunk::work that surely ends well before any watchdog.
  bool records_branches = true;
  bool records_loops = false;  // Branches that repeat.
  // Where a skipped dispatch still costs its barrier, asking the host is faster for a branch of more.
  int64_t max_branch_commands = 128;
  bool has_timestamps = true;
};

class Fabric;   // runtime/hosts/fabric.h
class Sharing;  // runtime/sharing.h

// Numbers the submissions of a stream, from 1.
using Ticket = uint64_t;

// Blocks, kernels and recordings are destroyed on any thread, once the device is done with them and before the
// executor.
class Executor {
 public:
  virtual ~Executor() = default;

  // On any thread:

  virtual const DeviceInfo& info() const = 0;
  virtual const ExecutorLimits& limits() const = 0;

  // Names everything but the source that compile()'s result depends on. It is part of the cache's key.
  virtual std::string compiler_identity() const = 0;
  // From kernel_source() to a binary.
  virtual std::string compile(const std::string& source) const = 0;
  // Call it before compiling in the background. A compiler's first run may register exit handlers, which would run
  // before the one that waits for that thread.
  virtual void start_compiler() const {}
  virtual std::unique_ptr<LoadedKernel> load(const Kernel& kernel, const std::string& binary) = 0;

  // Returns once the submission has ended and the host can see what it wrote to mapped memory.
  virtual void wait(Ticket ticket) = 0;

  // Ends the loops that run on the device, which might otherwise never end. Waits for their work then throw.
  virtual void cancel_loops() {}

  // Null where the executor can share no memory with another.
  virtual Sharing* sharing() { return nullptr; }
  // Null where the card reaches those of other processes only through the host.
  virtual Fabric* fabric() { return nullptr; }

  // On the device's thread only:

  virtual std::unique_ptr<Block> allocate(MemoryKind kind, int64_t bytes) = 0;  // Null where memory is exhausted.
  virtual std::unique_ptr<Recording> record(const Commands& commands, DeviceAddress table) = 0;
  // For commands with no barrier or branch among them, where limits().has_timestamps. They run one after another, with
  // one timestamp between neighbours and one at each end. A replay must be read before the next is queued.
  virtual std::unique_ptr<Recording> record_timed(const Commands& commands, DeviceAddress table) = 0;
  // A launch's plain_matmul as one command, by a vendor's library. Null where there is none that takes it.
  virtual std::unique_ptr<Recording> record_library_call(const LaunchThunk&, bool /*timed*/) { return nullptr; }
  // The nanoseconds that each command of a timed recording took in its last replay, which has ended.
  virtual std::vector<double> read_durations(const Recording& recording) = 0;

  // The stream. Each of these three starts after the one before it has ended, and at the next submit() at the latest.
  virtual void copy(const Region& to, const Region& from) = 0;  // Of equal size, and not empty.
  virtual void fill(const Region& region, uint32_t word) = 0;   // Of whole words.
  virtual void replay(const Recording& recording) = 0;          // Which may be in flight already.
  // Closes a submission, which may be empty. Tickets rise by one.
  virtual void submit(Ticket ticket) = 0;
};

}  // namespace pumice
