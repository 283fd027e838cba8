// What the launches of a reduction share.
#pragma once

#include <optional>

#include "compiler/codegen/kernel_builder.h"

namespace pumice {

// The heroes of a fusion, as one reduction of several operands.
struct Reduction {
  Reduction(const Instruction& fusion, const DeviceInfo& device);

  int64_t kept() const { return results[0].shape().elements(); }
  int64_t reduced() const { return inputs[0].shape().elements() / kept(); }
  int64_t work(int64_t terms) const { return kept() * terms * (fused_cost(fusion) + 2); }

  // Defines Element and its hook `combine`.
  ElementType define_element(KernelBuilder& kernel) const;
  // The hooks that end a launch. With several parts they write to new scratch memory, which it gives.
  std::vector<BufferRef> add_ending(KernelBuilder& kernel, const ElementType& element, int64_t parts,
                                    const View& of_results, Launches& emitted) const;

  const Instruction& fusion;
  const DeviceInfo& device;
  Values inputs, initials, results;
  std::vector<DType> dtypes;
  std::vector<const Computation*> combiners;
  Dims kept_dims, reduced_dims;
  int64_t element_bytes = 0;  // An upper bound, in shared memory.
  bool commutative = true;
  bool row_wise = true;  // Whether neighbours in memory belong to one result.
};

// What is left to reduce after a launch: `parts` terms for each result.
struct Partials {
  int64_t parts = 1;
  std::vector<BufferRef> buffers;
};

// Adds the first launch, where SIMD registers suit it.
std::optional<Partials> start_on_simd_registers(const Reduction& reduction, Launches& emitted);

}  // namespace pumice
