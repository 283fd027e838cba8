// For heroes that handle several arrays in step, as the fields of one element.
#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace pumice {

// Whether it only applies one commutative operation to its two parameters.
bool is_commutative(const Computation& combiner);

std::vector<DType> result_dtypes(const Instruction& hero);

// As many operands as the hero has results, from `first` on.
Values operands_from(const Instruction& hero, size_t first);

std::vector<BufferRef> result_buffers(const KernelBuilder& kernel, const Instruction& hero);
std::vector<BufferRef> add_scratch_fields(Launches& launches, const Instruction& hero, int64_t elements);

// An upper bound on the size of one element in shared memory, where each field is as wide as its register.
int64_t shared_element_bytes(const Instruction& hero);

// An array as lines along one dimension: [outer, length, inner].
struct Lines {
  Lines(const Dims& dims, int64_t dimension);
  int64_t count() const { return outer * inner; }
  void define(KernelBuilder& kernel) const;  // LINES, LENGTH and INNER, as Offsets.

  std::vector<Dims> axes;
  int64_t outer, length, inner;
};

}  // namespace pumice
