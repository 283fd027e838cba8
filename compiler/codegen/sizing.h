// How large a template may make its groups and its loops on a device.
#pragma once

#include <algorithm>
#include <bit>

#include "compiler/codegen/kernel_builder.h"

namespace pumice {

// The largest power of two that divides `size` and is at most `limit`.
inline int dividing_power_of_two(int64_t size, int limit) {
  return 1 << std::countr_zero(static_cast<uint64_t>(size) | std::bit_floor(static_cast<uint64_t>(limit)));
}

// The smallest power of two that reaches `size`, or `limit` if that is less.
inline int covering_power_of_two(int64_t size, int limit) {
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil(static_cast<uint64_t>(size)), limit));
}

// The least size of a piece that covers `size` with as few pieces as `limit` does.
inline int even_piece(int64_t size, int limit) { return static_cast<int>(ceil_div(size, ceil_div(size, limit))); }

// The SIMD registers of a RowPiece, for a row that fills one. A piece costs about as much as one more.
inline int registers_for_row(int64_t length, int lanes, int most) {
  const auto cost = [&](int64_t registers) { return ceil_div(length, registers * lanes) * (registers + 1); };
  int best = 1;
  for (int registers = 2; registers <= std::min<int64_t>(most, length / lanes); ++registers) {
    if (cost(registers) <= cost(best)) best = registers;
  }
  return best;
}

// A power of two, and whole subgroups, that is no larger than `threads` need.
inline int group_size_for(const DeviceInfo& device, int64_t threads) {
  const int64_t usual = std::min(device.family == KernelFamily::kCpu ? 32 : 256, device.max_group_size);
  const auto needed = static_cast<int64_t>(std::bit_ceil<uint64_t>(threads));
  return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(device.subgroup_size, std::min(usual, needed))));
}

// Of the turns wanted, those that one thread may take, where a turn calls each hook once. Half of the driver's
// allowance is left for what the thread does outside that loop, and for short loops that it did not unroll.
inline int64_t allowed_turns(const DeviceInfo& device, const KernelBuilder& kernel, int64_t wanted,
                             int64_t steps_per_turn = 1) {
  if (device.quirks.max_loop_steps == 0) return wanted;
  return std::clamp<int64_t>(device.quirks.max_loop_steps / 2 / (kernel.hook_loop_steps() + steps_per_turn), 1, wanted);
}

}  // namespace pumice
