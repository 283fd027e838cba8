// What only a combiner or a comparator holds: tables of constants, control flow, and heroes on small arrays. There
// each element of an array is a variable of its own.
#include "compiler/codegen/emitter.h"
#include "compiler/codegen/matmul_problem.h"
#include "compiler/codegen/scalar.h"
#include "graph/builder.h"

namespace pumice {
namespace {

constexpr int64_t kMostUnrolledElements = 256;

void check_small(const Instruction& instruction) {
  for (const Values& values : {instruction.operands, instruction.results()}) {
    for (Value value : values) {
      if (value.shape().elements() <= kMostUnrolledElements) continue;
      fail_at(instruction, Code::kUnimplemented,
              "inside a combiner or a comparator it takes at most {} elements, not {}", kMostUnrolledElements,
              to_string(value.shape()));
    }
  }
}

// The offset of each element in an array of `dims`, in the order in which the listed dimensions run through them.
Dims offsets_along(const Dims& dims, const Dims& order) {
  const Dims strides = row_major_strides(dims);
  Dims offsets = {0};
  for (int64_t d : order) {
    for (int64_t start : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < dims[d]; ++i) offsets.push_back(start + i * strides[d]);
    }
  }
  return offsets;
}

}  // namespace

std::string Emitter::element_in_registers(Value value, const Index& offset) {
  if (!arrays_.contains(value)) {
    check_small(*value.def);
    Arrays results = unroll(*value.def);
    for (Value result : value.def->results()) arrays_[result] = std::move(results[result.index]);
  }
  const Array& array = arrays_.at(value);
  if (offset.is_constant()) return array[offset.constant];
  const std::string chosen = block_.declare(register_type(value.dtype()), array[0]);
  const std::string place = block_.text(offset);
  for (size_t i = 1; i < array.size(); ++i) {
    block_.statement(fmt::format("{0} = {1} == {2}u ? {3} : {0};", chosen, place, i, array[i]));
  }
  return chosen;
}

Emitter::Arrays Emitter::whole(std::span<const Value> values) {
  Arrays arrays;
  for (Value value : values) {
    Array& array = arrays.emplace_back();
    for (int64_t i = 0; i < value.shape().elements(); ++i) array.push_back(element(value, {.constant = i}));
  }
  return arrays;
}

// What is computed inside is forgotten, since the region may be called again, or in a scope of its own.
Emitter::Arrays Emitter::call(const Computation& region, const Arrays& arguments) {
  const auto outer = std::tuple(std::exchange(elements_, {}), std::exchange(starts_, {}), std::exchange(arrays_, {}));
  for (int k = 0; k < arguments.size(); ++k) arrays_[region.parameter(k)] = arguments[k];
  Arrays results = whole(region.returned());
  std::tie(elements_, starts_, arrays_) = outer;
  return results;
}

std::vector<std::string> Emitter::apply(const Computation& region, const std::vector<std::string>& arguments) {
  Arrays scalars;
  for (const std::string& argument : arguments) scalars.push_back({argument});
  std::vector<std::string> results;
  for (Array& scalar : call(region, scalars)) results.push_back(std::move(scalar[0]));
  return results;
}

Emitter::Arrays Emitter::declare_all(const std::vector<Shape>& shapes, Arrays values) {
  for (size_t k = 0; k < shapes.size(); ++k) {
    for (std::string& value : values[k]) value = block_.declare(register_type(shapes[k].dtype), value);
  }
  return values;
}

// All are read before any is written.
void Emitter::assign_all(const std::vector<Shape>& shapes, const Arrays& variables, const Arrays& values) {
  const Arrays copies = declare_all(shapes, values);
  for (size_t k = 0; k < shapes.size(); ++k) {
    for (size_t i = 0; i < copies[k].size(); ++i)
      block_.statement(fmt::format("{} = {};", variables[k][i], copies[k][i]));
  }
}

Emitter::Arrays Emitter::unroll_case(const Instruction& instruction) {
  const std::string selector = element(instruction.operands[0], {});
  const Arrays captured = whole(std::span(instruction.operands).subspan(1));
  Arrays results;
  for (const Shape& shape : instruction.shapes)
    results.emplace_back(shape.elements(), scalar_literal(Literal::from_bits(shape.dtype, 0)));
  results = declare_all(instruction.shapes, results);
  const size_t last = instruction.regions.size() - 1;
  const std::string branch = block_.declare("uint", instruction.operands[0].dtype() == DType::kBool
                                                        ? fmt::format("{} ? 0u : 1u", selector)
                                                        : fmt::format("min(uint({}), {}u)", selector, last));
  for (size_t number = 0; number <= last; ++number) {
    block_.open_if(fmt::format("{} == {}u", branch, number));
    assign_all(instruction.shapes, results, call(*instruction.regions[number], captured));
    block_.close_if();
  }
  return results;
}

Emitter::Arrays Emitter::unroll_while(const Instruction& loop) {
  Arrays state = declare_all(loop.shapes, whole(loop.operands));
  const std::string goes_on = block_.declare("bool", call(*loop.regions[0], state)[0][0]);
  block_.statement(fmt::format("while ({})", goes_on));
  block_.open_if("true");  // For its scope.
  assign_all(loop.shapes, state, call(*loop.regions[1], state));
  block_.statement(fmt::format("{} = {};", goes_on, call(*loop.regions[0], state)[0][0]));
  block_.close_if();
  state.resize(loop.shapes.size());
  return state;
}

Emitter::Arrays Emitter::unroll_reduce(const Instruction& reduce) {
  const size_t count = reduce.shapes.size();
  const Arrays operands = whole(reduce.operands);
  const Dims& dims = reduce.operands[0].dims();
  Arrays results(count);
  for (int64_t start : offsets_along(dims, other_dims(std::ssize(dims), reduce.dims_attr()))) {
    Arrays totals(operands.begin() + static_cast<int64_t>(count), operands.end());
    for (int64_t step : offsets_along(dims, reduce.dims_attr())) {
      for (size_t k = 0; k < count; ++k) totals.push_back({operands[k][start + step]});
      totals = call(*reduce.regions[0], totals);
    }
    for (size_t k = 0; k < count; ++k) results[k].push_back(totals[k][0]);
  }
  return results;
}

Emitter::Array Emitter::unroll_dot(const Instruction& dot) {
  const auto& attrs = dot.as<DotAttrs>();
  const Value lhs = dot.operands[0], rhs = dot.operands[1];
  const auto lines = [](Value operand, const Dims& batch, const Dims& contracting) {
    return offsets_along(operand.dims(), other_dims(operand.shape().rank(), concat(batch, contracting)));
  };
  const Dims lhs_batches = offsets_along(lhs.dims(), attrs.lhs_batch),
             rhs_batches = offsets_along(rhs.dims(), attrs.rhs_batch);
  const Dims lhs_steps = offsets_along(lhs.dims(), attrs.lhs_contracting),
             rhs_steps = offsets_along(rhs.dims(), attrs.rhs_contracting);

  const DType sums = accumulator_of(dot);
  Computation step;
  Builder builder(step, dot.origin);
  const Values parameters = {builder.parameter({sums}), builder.parameter({lhs.dtype()}),
                             builder.parameter({rhs.dtype()})};
  const Value term =
      builder.elementwise(Op::kMultiply, {builder.convert(parameters[1], sums), builder.convert(parameters[2], sums)});
  builder.finish({builder.elementwise(Op::kAdd, {parameters[0], term})});

  const Arrays operands = whole(dot.operands);
  Array result;
  for (size_t batch = 0; batch < lhs_batches.size(); ++batch) {
    for (int64_t row : lines(lhs, attrs.lhs_batch, attrs.lhs_contracting)) {
      for (int64_t column : lines(rhs, attrs.rhs_batch, attrs.rhs_contracting)) {
        Array sum = {scalar_literal(sums, 0)};
        for (size_t k = 0; k < lhs_steps.size(); ++k) {
          sum = call(step, {sum,
                            {operands[0][lhs_batches[batch] + row + lhs_steps[k]]},
                            {operands[1][rhs_batches[batch] + column + rhs_steps[k]]}})[0];
        }
        result.push_back(convert(sums, dot.shape().dtype, sum[0]));
      }
    }
  }
  return result;
}

Emitter::Arrays Emitter::unroll(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kConstant: {
      const std::span<const uint8_t> bytes = instruction.as<Literal>().bytes();
      const DType dtype = instruction.shape().dtype;
      Array table;
      for (auto next = bytes.begin(); next != bytes.end(); next += byte_width(dtype)) {
        table.push_back(scalar_literal(Literal(dtype, {next, next + byte_width(dtype)})));
      }
      return {table};
    }
    case Op::kCase: return unroll_case(instruction);
    case Op::kWhile: return unroll_while(instruction);
    case Op::kReduce: return unroll_reduce(instruction);
    case Op::kDotGeneral: return {unroll_dot(instruction)};
    default: fail_at(instruction, Code::kUnimplemented, "not supported inside a combiner or a comparator");
  }
}

}  // namespace pumice
