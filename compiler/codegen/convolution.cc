// Chooses the kernel for a convolution. Its windows are only ever index arithmetic in that kernel's hooks.
#include <algorithm>

#include "compiler/codegen/convolution_loops.h"
#include "compiler/codegen/matmul_kernels.h"
#include "compiler/codegen/templates.h"
#include "compiler/matmul_limits.h"

namespace pumice {
namespace {

using enum ConvolutionLoop::Role;

// A group with no more output features than this uses each input too seldom to be worth a matmul's tile.
constexpr int64_t kFewFeatures = 4;

// The loops as a matmul's, by their numbers.
struct ProductLoops {
  Dims batch, of_input, of_kernel, summed;

  explicit ProductLoops(const ConvolutionLoops& loops) {
    for (int64_t number = 0; number < loops.size(); ++number) {
      const ConvolutionLoop& loop = loops[number];
      Dims& kept = loop.role == kGroup ? batch : loop.role == kOutputFeature ? of_kernel : of_input;
      (loop.is_summed() ? summed : kept).push_back(number);
    }
  }
};

ConvolutionLoops pick_loops(const ConvolutionLoops& loops, const Dims& numbers) {
  ConvolutionLoops picked;
  for (int64_t number : numbers) picked.push_back(loops[number]);
  return picked;
}

Dims last_dims(Value value, size_t count) {
  const Dims all = iota_dims(value.shape().rank());
  return {all.end() - static_cast<int64_t>(count), all.end()};
}

// Groups are the batches, windows the rows, and output features the columns.
Launches emit_as_matmul(Convolution& convolution, const DeviceInfo& device) {
  const ProductLoops axes(convolution.loops());
  const Dims order = concat(axes.batch, concat(axes.of_input, axes.of_kernel));
  const auto loops_with = [&](const Dims& lines) {
    return pick_loops(convolution.loops(), concat(axes.batch, concat(lines, axes.summed)));
  };
  Value result;
  convolution.replace([&](Builder& builder) {
    const Instruction& hero = convolution.hero();
    const Value input = convolution.view_input(loops_with(axes.of_input), builder);
    const Value kernel = convolution.view_kernel(loops_with(axes.of_kernel), builder);
    const Dims batch = iota_dims(std::ssize(axes.batch));
    const DotAttrs attrs{batch, batch, last_dims(input, axes.summed.size()), last_dims(kernel, axes.summed.size()),
                         hero.as<ConvolutionAttrs>().precision};
    const Shape shape{hero.shape().dtype, pick(sizes_of(convolution.loops()), order)};
    Dims permutation(order.size());
    for (int64_t d = 0; d < order.size(); ++d) permutation[order[d]] = d;
    return result = builder.transpose(builder.add_value(Op::kDotGeneral, {input, kernel}, shape, attrs), permutation);
  });

  Matmul matmul(convolution.fusion(), device);
  matmul.result = result;
  matmul.result_axes = {axes.batch, axes.of_input, axes.of_kernel};
  matmul.lhs.along_k = matmul.rows() == 1 || convolution.input_runs_along_sum();
  matmul.rhs.along_k = matmul.columns() == 1 || convolution.kernel_runs_along_sum();
  // A thread stores neighbouring columns. On a CPU it matters more that the lanes load neighbours, and never padding.
  if (device.family == KernelFamily::kGpu && contains(axes.of_input, std::ssize(order) - 1)) matmul.swap_operands();
  return emit_product(matmul);
}

// For many thin groups with long sums, as the gradient of a depthwise kernel has.
Launches emit_as_reduction(Convolution& convolution, const DeviceInfo& device) {
  const ConvolutionLoops& loops = convolution.loops();
  convolution.replace([&](Builder& builder) {
    const DType sums = accumulator_of(convolution.hero());
    const Value products =
        builder.elementwise(Op::kMultiply, {builder.convert(convolution.view_input(loops, builder), sums),
                                            builder.convert(convolution.view_kernel(loops, builder), sums)});
    const Dims summed = ProductLoops(loops).summed;
    const Shape shape{sums, pick(products.dims(), other_dims(std::ssize(loops), summed))};
    Instruction& reduce =
        builder.add(Op::kReduce, {products, builder.constant(Literal::from_bits(sums, 0))}, {shape}, DimsAttrs{summed});
    return builder.convert(with_combiner(reduce, Op::kAdd), convolution.hero().shape().dtype);
  });
  return emit_reduce(convolution.fusion(), device);
}

}  // namespace

Launches emit_convolution(const Instruction& fusion, const DeviceInfo& device) {
  Convolution convolution(fusion, device);
  if (convolution.size_of(kOutputFeature) <= kFewFeatures) {
    if (auto emitted = emit_depthwise(convolution, device)) return std::move(*emitted);
    if (convolution.size_of(kGroup) > 1) return emit_as_reduction(convolution, device);
  }
  const ProductLoops axes(convolution.loops());
  const auto size = [&](const Dims& numbers) { return product(pick(sizes_of(convolution.loops()), numbers)); };
  const bool is_long =
      outgrows_matmul(size(axes.batch), size(axes.of_input), size(axes.of_kernel), size(axes.summed), device);
  return is_long ? emit_as_reduction(convolution, device) : emit_as_matmul(convolution, device);
}

}  // namespace pumice
