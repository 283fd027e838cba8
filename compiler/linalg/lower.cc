// Brings each routine's batch, types, options and empty cases to the one form that its algorithm takes.
#include "compiler/linalg/lower.h"

#include <algorithm>

#include "analysis/call_graph.h"
#include "compiler/codegen/launch.h"
#include "compiler/linalg/algorithms.h"
#include "graph/rewrite.h"

namespace pumice {
namespace linalg {
namespace {

// Past these, the steps would be too many or too large for one group.
constexpr int64_t kLargestUnrolledOrder = 12, kMostUnrolledElements = 512;

bool is_tiny(const Arrays& operands) {
  const auto is_small = [](Array each) { return product(each.dims()) <= kMostUnrolledElements; };
  const Array a = operands[0];
  return is_float(a.dtype()) && a.dims().size() == 3 && std::max(a.rows(), a.columns()) <= kLargestUnrolledOrder &&
         std::ranges::all_of(operands, is_small);
}

// Read backwards, an upper triangle is a lower one.
Array mirrored(Array a) { return a.reversed(other_dims(std::ssize(a.dims()), Dims{0})); }

Array hermitian_from_lower(Array a) {
  const Array rows = a.index(kRows), columns = a.index(kColumns);
  return select(columns < rows, a, select(rows < columns, a.adjoint(), a.real().to(a.dtype())));
}

Array triangular_solve(Array a, Array b, unsigned options, bool unrolls) {
  const bool from_right = (options & kFromRight) != 0;
  const bool transposes = ((options & kTransposed) != 0) != from_right;
  const bool is_upper = ((options & kLower) != 0) == transposes;
  if (transposes) a = a.transposed();
  if (options & kConjugated) a = a.conjugated();
  if (from_right) b = b.transposed();
  if (is_upper) {
    a = mirrored(a);
    b = b.reversed({kRows});
  }
  Array x = (unrolls ? unrolled_solve_lower : solve_lower)(a.rows() > kBlock ? a.stored() : a, b,
                                                           (options & kUnitDiagonal) != 0);
  if (is_upper) x = x.reversed({kRows});
  return from_right ? x.transposed() : x;
}

Array multiply_by_reflectors(const Arrays& operands, unsigned options) {
  const bool adjoint = (options & kConjugated) != 0;
  if (!(options & kFromRight)) return apply_reflectors(operands[0], operands[1], operands[2], adjoint);
  return apply_reflectors(operands[0], operands[1], operands[2].adjoint(), !adjoint).adjoint();
}

// The triangle that is not read is given back as it came.
Arrays tridiagonal_of_triangle(Array a, bool lower) {
  if (!lower) a = mirrored(a);
  Arrays results = tridiagonal(hermitian_from_lower(a));
  results[0] = select(a.index(kRows) < a.index(kColumns), a, results[0]);
  if (!lower) std::ranges::transform(results, results.begin(), mirrored);
  return results;
}

// Where the first operand is empty, what is left of the results is permutations and bases.
Arrays results_of_empty(Routine routine, Arrays zeros) {
  for (Array& result : zeros) {
    if (result.dtype() == DType::kI32) {
      result = result.index(kRows) + result.filled(routine == Routine::kPivotedQr ? 1 : 0);
    } else if (result.dims().size() == 3) {
      result = result.identity(result.rows(), result.columns());
    }
  }
  return zeros;
}

// `zeros` have the shapes of the results.
Arrays compute(const LinalgAttrs& attrs, const Arrays& operands, const Arrays& zeros, bool unrolls) {
  const Array a = operands[0];
  const bool lower = (attrs.options & kLower) != 0;
  if (attrs.routine == Routine::kApplyReflectors) return {multiply_by_reflectors(operands, attrs.options)};
  if (product(a.dims()) == 0) return results_of_empty(attrs.routine, zeros);
  switch (attrs.routine) {
    case Routine::kCholesky: {
      const Array factor = (unrolls ? unrolled_cholesky : cholesky)(lower ? a : a.transposed());
      return {lower ? factor : factor.transposed()};
    }
    case Routine::kTriangularSolve: return {triangular_solve(a, operands[1], attrs.options, unrolls)};
    case Routine::kTridiagonalSolve:
      return {solve_tridiagonal({a, operands[1], operands[2]}, operands[3], (attrs.options & kPerturbed) != 0)};
    case Routine::kLu: return unrolls ? unrolled_lu(a) : lu(a);
    case Routine::kPivotsToPermutation:
      return {{a.builder(), a.builder().add_value(Op::kLinalg, {a.value()}, zeros[0].value().shape(),
                                                  LinalgAttrs{attrs.routine, kAsKernel})}};
    case Routine::kQr: return qr(a);
    case Routine::kHouseholderProduct: return {apply_reflectors(a, operands[1], a.identity(a.rows(), a.columns()))};
    case Routine::kHessenberg: return hessenberg(a);
    case Routine::kTridiagonal: return tridiagonal_of_triangle(a, lower);
    case Routine::kEigh: return eigh(hermitian_from_lower(lower ? a : a.adjoint()));
    case Routine::kSvd:
      if (zeros.size() == 1) return svd(a, Vectors::kNone);
      return svd(a, zeros[1].columns() == zeros[2].rows() ? Vectors::kThin : Vectors::kSquare);
    case Routine::kSchur: return schur(a, zeros.size() == 2);
    case Routine::kEig: return eig(a);
    default: return run_kernel(attrs.routine, operands, attrs.options);
  }
}

Values lower(const Instruction& instruction, Builder& builder, bool unrolls_tiny) {
  const auto& attrs = instruction.as<LinalgAttrs>();
  const Dims batch = sizes_of(attrs.routine, instruction.operands).batch;
  const auto working_form = [&](Value value) {
    Dims dims = {product(batch)};
    dims.insert(dims.end(), value.dims().begin() + std::ssize(batch), value.dims().end());
    return Array(builder, value)
        .reshaped(std::move(dims))
        .to(bit_width(value.dtype()) < 32 ? DType::kF32 : value.dtype());
  };
  Arrays operands, zeros;
  for (Value operand : instruction.operands) operands.push_back(working_form(operand));
  for (const Shape& shape : instruction.shapes) {
    const Value zero = builder.constant(Literal::from_bits(part_type(shape.dtype), 0), shape.dims);
    zeros.push_back(working_form(builder.convert(zero, shape.dtype)));
  }
  Values results;
  for (Array result : compute(attrs, operands, zeros, unrolls_tiny && is_tiny(operands))) {
    const Shape& shape = instruction.shapes[results.size()];
    results.push_back(result.to(shape.dtype).reshaped(shape.dims).value());
  }
  return results;
}

}  // namespace
}  // namespace linalg

bool lower_linalg(Computation& computation, const DeviceInfo& device) {
  const bool unrolls_tiny = device.wants_loop_kernels && loop_depth(computation) > 0;
  return rewrite(computation, [&](Instruction& instruction, Builder& builder) -> std::optional<Values> {
    if (instruction.op != Op::kLinalg || instruction.as<LinalgAttrs>().options & linalg::kAsKernel) return std::nullopt;
    check_32_bit_sizes(instruction);  // Before its blocks are unrolled, which takes time with their number.
    return linalg::lower(instruction, builder, unrolls_tiny);
  });
}

}  // namespace pumice
