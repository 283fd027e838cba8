// What a convolution becomes before its kernel is chosen: real, and without holes.
#include "compiler/passes/steps.h"

namespace pumice {
namespace {

Value real_convolution(const Instruction& original, Value input, Value kernel, DType dtype, Builder& builder) {
  const Instruction part{.op = Op::kConvolution,
                         .operands = {input, kernel},
                         .shapes = {{dtype, original.shape().dims}},
                         .attributes = original.attributes};
  if (const auto phases = split_phases(part, builder)) return phases->front();
  return builder.add_value(part.op, part.operands, part.shape(), part.attributes);
}

Value complex_convolution(const Instruction& convolution, Builder& builder) {
  const Shape& shape = convolution.shape();
  const Value input = convolution.operands[0], kernel = convolution.operands[1];
  const DType dtype = shape.dtype == DType::kC128 || input.dtype() == DType::kC128 ? DType::kF64 : DType::kF32;
  const auto convolve = [&](Value x, Value w) { return real_convolution(convolution, x, w, dtype, builder); };
  if (!is_complex(input.dtype())) return builder.convert(convolve(input, kernel), shape.dtype);
  const Value a = builder.real(input), b = builder.imag(input), c = builder.real(kernel), d = builder.imag(kernel);
  const Value real = builder.elementwise(Op::kSubtract, {convolve(a, c), convolve(b, d)});
  const Value imaginary = builder.elementwise(Op::kAdd, {convolve(a, d), convolve(b, c)});
  return builder.convert(builder.complex(real, imaginary), shape.dtype);
}

}  // namespace

bool lower_convolutions(Computation& computation) {
  return rewrite(computation, [&](Instruction& instruction, Builder& builder) -> std::optional<Values> {
    if (instruction.op != Op::kConvolution) return std::nullopt;
    if (is_complex(instruction.operands[0].dtype()) || is_complex(instruction.shape().dtype)) {
      return Values{complex_convolution(instruction, builder)};
    }
    return split_phases(instruction, builder);
  });
}

}  // namespace pumice
