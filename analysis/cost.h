// What a kernel must compute and move, and the least time that a device needs for that.
#pragma once

#include <array>

#include "graph/dtype.h"

namespace pumice {

struct Instruction;

// The operand types whose matmuls have a rate of their own. Any other type counts as the first.
constexpr std::array kMatmulTypes = {DType::kF32, DType::kF16, DType::kBF16};
using ByMatmulType = std::array<double, kMatmulTypes.size()>;

// Each for one second.
struct PeakRates {
  double flops = 0;  // Outside matmuls.
  ByMatmulType matmul_flops{};
  double transcendentals = 0;
  double bytes = 0;
};

// The work that the results need, whatever the kernel repeats or pads. Integer arithmetic counts as flops.
struct Effort {
  double other_flops = 0;
  ByMatmulType matmul_flops{};
  double transcendentals = 0;
  double bytes = 0;

  void add(const Effort& other, double times = 1);
  double flops() const;
  double total() const { return flops() + transcendentals + bytes; }  // To tell which of two is the dearer.
  // Computing and memory traffic overlap, so the slower of the two decides.
  double optimal_seconds(const PeakRates& peak) const;
};

// Of a fusion or a copy.
Effort effort_of(const Instruction& kernel);

}  // namespace pumice
