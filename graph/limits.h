// The largest program that Pumice takes. One past a limit is refused with kResourceExhausted.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <string_view>

#include "graph/error.h"

namespace pumice {

constexpr int64_t kMaxRank = 64;

// Of one array, with an empty dimension counted as 1. It also bounds paddings, strides and dilations, so that byte
// counts and offsets are far from overflowing.
constexpr int64_t kMaxElements = int64_t{1} << 48;

// Of regions and calls together; also of attributes, types and locations.
constexpr int64_t kMaxNesting = 256;

// Once every call is expanded and every tuple flattened.
constexpr int64_t kMaxInstructions = int64_t{1} << 21;
constexpr int64_t kMaxValueUses = int64_t{1} << 23;  // Operands and results.

constexpr int64_t kMaxDevices = 4096;  // Of one program.

inline void check_limit(int64_t amount, int64_t limit, std::string_view what) {
  if (amount > limit) fail(Code::kResourceExhausted, "the program is past the limit of {} {}", limit, what);
}

// The nearest int, for a number from a program.
inline int saturated(int64_t number) { return static_cast<int>(std::clamp<int64_t>(number, INT_MIN, INT_MAX)); }

// Counts one level of a recursion for as long as it lives.
class NestingLevel {
 public:
  explicit NestingLevel(int& depth) : depth_(depth) {
    check_limit(depth + 1, kMaxNesting, "levels of nesting");
    ++depth_;
  }
  NestingLevel(const NestingLevel&) = delete;
  ~NestingLevel() { --depth_; }

 private:
  int& depth_;
};

}  // namespace pumice
