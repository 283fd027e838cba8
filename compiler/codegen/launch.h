// The launches of one instruction, before it has memory.
#pragma once

#include <array>
#include <vector>

#include "compiler/kernel.h"
#include "compiler/plan.h"
#include "graph/graph.h"

namespace pumice {

// One of an instruction's buffers.
struct BufferRef {
  enum class Kind : uint8_t { kOperand, kResult, kScratch, kCounter };  // The last outlasts the call.
  Kind kind = Kind::kOperand;
  int index = 0;       // Of the operand or result.
  int64_t offset = 0;  // In the scratch memory, a multiple of kBufferAlignment.
  int64_t bytes = 0;
  bool operator==(const BufferRef&) const = default;
};

struct BufferUse {
  BufferRef buffer;
  Access access = Access::kRead;
  bool operator==(const BufferUse&) const = default;
};

// The fields are LaunchThunk's.
struct Launch {
  Kernel kernel;  // With no text, that of the launch before: thousands of copies would fill the memory.
  int64_t groups = 0;
  std::vector<BufferUse> arguments;
  std::array<uint32_t, 4> parameters{};
  int64_t work = 0;
  std::optional<PlainMatmul> plain_matmul;
  std::vector<Variant> variants;  // Beside the kernel.
};

// Parameters that a template reads as FIRST_OFFSET(parameters) and SECOND_OFFSET(parameters).
inline std::array<uint32_t, 4> offset_parameters(int64_t first, int64_t second = 0) {
  const auto word = [](int64_t number) { return static_cast<uint32_t>(number); };
  return {word(first), word(second), word(first >> 32), word(second >> 32)};
}

struct Launches {
  std::vector<Launch> launches;  // In order. None where nothing is to be written.
  int64_t scratch_bytes = 0;

  BufferRef add_scratch(int64_t bytes) {
    const BufferRef buffer{BufferRef::Kind::kScratch, 0, scratch_bytes, bytes};
    scratch_bytes += round_up(bytes, kBufferAlignment);
    return buffer;
  }
};

// Throws kUnimplemented for an operand or result of 2^31 elements or more.
void check_32_bit_sizes(const Instruction& hero);

// For a kFusion or a kCopy. Throws kUnimplemented, naming the operation, for what the device cannot do.
Launches emit_launches(const Instruction& instruction, const DeviceInfo& device);

}  // namespace pumice
