// What optimize and lower are made of. A pass covers the computation given and all that is nested in it.
// A bool result tells whether it changed anything.
#pragma once

#include "compiler/device_info.h"
#include "graph/rewrite.h"

namespace pumice {

void inline_calls(Computation& root);

// Removes the moves to the device of what is there already. JAX writes one for each result of a program that offloads.
void remove_idle_moves(Module& module);

// One walk with the rules of simplify.h. What a rule builds is simplified by the next walk.
bool simplify(Computation& root);

// Applies only the rules for empty arrays, which no kernel can take.
void remove_empty_arrays(Computation& root);

// Merges instructions that compute the same. Barriers and instructions with effects stay apart.
bool merge_common_subexpressions(Computation& root);

// Also removes unused loop state, captures and results of cases. The root keeps its parameters.
void remove_dead_code(Computation& root);

// Each gives the replacement of one instruction.
Value lower_bitcast(const Instruction& bitcast, Builder& builder);
Value lower_long_dot(const Instruction& dot, Builder& builder);
Values lower_scatter(const Instruction& scatter, Builder& builder, const DeviceInfo& device);

// Has a reduction, window or scan that adds or multiplies narrow floats do so in f32. A bf16 sum would stop growing
// after 256 similar terms.
std::optional<Values> widen_sum(const Instruction& instruction, Builder& builder);

// Makes elementwise operations of a large reduction of a few terms, which so need not be stored.
std::optional<Values> expand_short_reduce(const Instruction& reduce, Builder& builder);

// The same for many windows of a few places each, which so get the kernels for SIMD registers.
std::optional<Values> expand_short_window(const Instruction& reduce, Builder& builder);

// Has a counted loop over a stencil take two rounds at once. The second writes where the first read, which spares a
// copy.
std::optional<Values> pair_rounds(Instruction& loop, Builder& builder);

// Makes a tree of one with very many operands, so that fusion can cut it into kernels of a size that drivers take.
std::optional<Values> split_concatenate(const Instruction& concatenate, Builder& builder);

// For one computation alone.
bool compute_in_row_blocks(Computation& computation);
bool lower_convolutions(Computation& computation);
// Turns x + scatter_add(zeros, ...) into scatter_add(x, ...). Gradients of tied embeddings arrive so.
bool add_into_scatters(Computation& computation);

// Replaces a convolution of a dilated input by some that multiply no holes. Nothing where it has none to spare.
std::optional<Values> split_phases(const Instruction& convolution, Builder& builder);
// Whether it is a product that the matmul kernels cannot count through.
bool is_long_dot(const Instruction& dot, const DeviceInfo& device);

// Swaps the operands of a product that is only used transposed, so that its readers find neighbours side by side and
// can join its kernel. Gradients of weights arrive so. Tells whether it changed anything.
bool orient_dots(Computation& computation);

// Transposes small matrices before the loops that multiply by them, where a SIMD register of so many lanes then finds
// its weights side by side. Tells whether it changed anything.
bool transpose_weights(Computation& entry, int lanes);

}  // namespace pumice
