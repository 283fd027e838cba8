// What all operations share, and the rules of those that compute nothing themselves.
#include "graph/rules/rules.h"

#include <algorithm>
#include <unordered_map>

#include "graph/limits.h"
#include "graph/rules/checks.h"

namespace pumice {
namespace {

using namespace rules;

bool has_one_result(Op op) {
  switch (op_class(op)) {
    case OpClass::kStructure: return op != Op::kReturn && op != Op::kOptimizationBarrier;
    case OpClass::kHero:
      return op == Op::kConvolution || op == Op::kNextCount || op == Op::kDotGeneral || op == Op::kDynamicUpdateSlice ||
             op == Op::kFft || op == Op::kDft;
    case OpClass::kControl: return false;
    case OpClass::kTransfer: return op != Op::kRecv;
    case OpClass::kKernel: return op != Op::kFusion;
    default: return true;
  }
}

size_t region_count(const Instruction& instruction) {
  if (instruction.op == Op::kCase) return std::max<size_t>(instruction.regions.size(), 1);
  if (instruction.op == Op::kWhile) return 2;
  if (instruction.op == Op::kLinalg || instruction.op == Op::kRecv) return 0;
  return has_one_result(instruction.op) || op_class(instruction.op) == OpClass::kStructure ? 0 : 1;
}

bool takes_tokens(Op op) {
  const OpClass kind = op_class(op);
  return op == Op::kConstant || kind == OpClass::kStructure || kind == OpClass::kControl ||
         kind == OpClass::kTransfer || kind == OpClass::kKernel;
}

void check_counts(const Instruction& instruction) {
  const int operands = op_info(instruction.op).operands;
  require(operands < 0 || instruction.operands.size() == operands, "it takes {} operands, not {}", operands,
          instruction.operands.size());
  require(!has_one_result(instruction.op) || instruction.shapes.size() == 1, "it has one result, not {}",
          instruction.shapes.size());
  require(instruction.regions.size() == region_count(instruction), "it takes {} regions, not {}",
          region_count(instruction), instruction.regions.size());
}

void check_types(const Instruction& instruction) {
  for (const Shape& shape : instruction.shapes) check_shape(shape);
  if (takes_tokens(instruction.op)) return;
  for (const Shape& shape : instruction.shapes) require(shape.dtype != DType::kToken, "it cannot give a token");
  for (Value operand : instruction.operands) require(operand.dtype() != DType::kToken, "it cannot take a token");
}

void check_constant(const Instruction& constant) {
  const auto& literal = attributes_of<Literal>(constant);
  const Shape& shape = constant.shape();
  require_result(constant, literal.dtype(), shape.dims);
  require(literal.is_splat() || std::ssize(literal.bytes()) == shape.bytes(), "its value has {} bytes, not {}",
          literal.bytes().size(), shape.bytes());
}

void check_case(const Instruction& instruction) {
  require(!instruction.operands.empty(), "it needs a selector");
  const Shape& selector = instruction.operands[0].shape();
  if (selector == Shape{DType::kBool}) {
    require(instruction.regions.size() == 2, "a bool selects between 2 branches, not {}", instruction.regions.size());
  } else {
    require_shape(selector, {DType::kI32}, "the selector");
  }
  const Shapes captured = shapes_of(std::span(instruction.operands).subspan(1));
  for (const auto& branch : instruction.regions) require_region(*branch, captured, instruction.shapes);
}

void check_while(const Instruction& loop) {
  require(attributes_of<WhileAttrs>(loop).trip_count.value_or(0) >= 0, "its trip count is negative");
  const Shapes operands = shapes_of(loop.operands);
  const auto state_size = std::min(std::ssize(operands), std::ssize(loop.shapes));
  require_shapes(loop.shapes, {operands.begin(), operands.begin() + state_size}, "result");
  require_region(*loop.regions[0], operands, {{DType::kBool}});
  require_region(*loop.regions[1], operands, loop.shapes);
}

void check_transfer(const Instruction& transfer) {
  attributes_of<ChannelAttrs>(transfer);
  require(transfer.has_effects, "it must be marked as having effects");
  const Shapes operands = shapes_of(transfer.operands);
  for (const Shapes* list : {&operands, &transfer.shapes}) {
    require(!list->empty() && std::ranges::find(*list, DType::kToken, &Shape::dtype) == list->end() - 1,
            "its last operand and its last result must be tokens, and no others");
  }
}

void check_fusion(const Instruction& fusion) {
  const auto& attrs = attributes_of<FusionAttrs>(fusion);
  const Computation& body = *fusion.regions[0];
  require_region(body, shapes_of(fusion.operands), fusion.shapes);
  require(attrs.scratch_bytes >= 0 && attrs.scratch_bytes <= kMaxElements, "it cannot have {} bytes of scratch",
          attrs.scratch_bytes);
  require(attrs.parts >= 1 && std::ssize(fusion.shapes) % attrs.parts == 0, "its results do not make {} parts",
          attrs.parts);
  if (attrs.updated_operands.empty()) return;

  require(attrs.updated_operands.size() <= fusion.shapes.size(), "it updates more operands than it has results");
  std::unordered_map<Value, int> uses;
  for (const auto& instruction : body.instructions) {
    for (Value operand : instruction->operands) ++uses[operand];
  }
  for (size_t k = 0; k < attrs.updated_operands.size(); ++k) {
    const int number = attrs.updated_operands[k];
    require(number >= 0 && number < fusion.operands.size(), "it has no operand {} to update", number);
    require(fusion.operands[number].shape().bytes() == fusion.shapes[k].bytes(),
            "result {} is not as large as operand {}, which it overwrites", k, number);
    require(++uses[body.parameter(number)] == 2, "operand {} must be updated once, and not used otherwise", number);
  }
}

}  // namespace

void check_shape(const Shape& shape) {
  check_limit(shape.rank(), kMaxRank, "dimensions in an array");
  require(shape.dtype != DType::kToken || shape.rank() == 0, "a token has no dimensions");
  int64_t room = kMaxElements;
  for (int64_t size : shape.dims) {
    require(size >= 0, "an array cannot have a dimension of size {}", size);
    room /= std::max<int64_t>(size, 1);
  }
  if (room == 0) fail(Code::kResourceExhausted, "{} is past the limit of {} elements", to_string(shape), kMaxElements);
}

void check_instruction(const Instruction& instruction) {
  check_counts(instruction);
  check_types(instruction);
  switch (instruction.op) {
    case Op::kParameter: return;
    case Op::kReturn: return require_shapes(instruction.shapes, {}, "result");
    case Op::kDeviceNumber: return require_result(instruction, DType::kI32, {});
    case Op::kShard:
    case Op::kEnterManual:
    case Op::kLeaveManual: return check_sharded(instruction);
    case Op::kExchange: return check_exchange(instruction);
    case Op::kRecvStart:
    case Op::kRecv:
    case Op::kSend:
    case Op::kSendDone: return check_transfer(instruction);
    case Op::kMove: attributes_of<MoveAttrs>(instruction); [[fallthrough]];
    case Op::kOptimizationBarrier:
    case Op::kCopy: return require_shapes(instruction.shapes, shapes_of(instruction.operands), "result");
    case Op::kConstant: return check_constant(instruction);
    case Op::kIota:
      require_single_dimension(instruction, instruction.shape().rank());
      return require(instruction.shape().dtype != DType::kBool, "it cannot count in bools");
    case Op::kCall: return require_region(*instruction.regions[0], shapes_of(instruction.operands), instruction.shapes);
    case Op::kCase: return check_case(instruction);
    case Op::kWhile: return check_while(instruction);
    case Op::kFusion: return check_fusion(instruction);
    default: break;
  }
  require(!instruction.operands.empty(), "it needs an operand");
  if (is_elementwise(instruction.op)) return check_elementwise(instruction);
  if (op_class(instruction.op) == OpClass::kMover) return check_mover(instruction);
  check_hero(instruction);
}

}  // namespace pumice
