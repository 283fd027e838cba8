// The operations, and the one table of what is known of each.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pumice {

enum class OpClass : uint8_t {
  kStructure,    // Parameters, returns, barriers and shardings: they compute nothing.
  kSource,       // Makes an array from no operand.
  kElementwise,  // Operands and result have equal dimensions; the reader broadcasts select's and clamp's scalars.
  kMover,        // Each element of the result is an element of an operand: index arithmetic.
  kHero,         // Needs a kernel template of its own.
  kControl,      // Runs its regions as thunks.
  kTransfer,     // Passes arrays to the host or to other devices. It always has effects.
  kKernel,       // Made by the compiler: becomes launches.
};

// X(enumerator, name in text, class, operand count or -1 for several, cost of one element in simple steps)
#define PUMICE_OPS(X)                                                              \
  X(kParameter, "pumice.parameter", kStructure, 0, 0)                              \
  X(kReturn, "stablehlo.return", kStructure, -1, 0)                                \
  X(kOptimizationBarrier, "stablehlo.optimization_barrier", kStructure, -1, 0)     \
  X(kDeviceNumber, "pumice.device_number", kStructure, 0, 0)                       \
  X(kShard, "pumice.shard", kStructure, 1, 0)                                      \
  X(kEnterManual, "pumice.enter_manual", kStructure, 1, 0)                         \
  X(kLeaveManual, "pumice.leave_manual", kStructure, 1, 0)                         \
  X(kConstant, "stablehlo.constant", kSource, 0, 0)                                \
  X(kIota, "stablehlo.iota", kSource, 0, 1)                                        \
  X(kAbs, "stablehlo.abs", kElementwise, 1, 1)                                     \
  X(kAdd, "stablehlo.add", kElementwise, 2, 1)                                     \
  X(kAnd, "stablehlo.and", kElementwise, 2, 1)                                     \
  X(kAtan2, "stablehlo.atan2", kElementwise, 2, 30)                                \
  X(kBitcastConvert, "stablehlo.bitcast_convert", kElementwise, 1, 0)              \
  X(kCbrt, "stablehlo.cbrt", kElementwise, 1, 30)                                  \
  X(kCeil, "stablehlo.ceil", kElementwise, 1, 1)                                   \
  X(kClamp, "stablehlo.clamp", kElementwise, 3, 2)                                 \
  X(kCompare, "stablehlo.compare", kElementwise, 2, 1)                             \
  X(kComplex, "stablehlo.complex", kElementwise, 2, 0)                             \
  X(kConvert, "stablehlo.convert", kElementwise, 1, 1)                             \
  X(kCosine, "stablehlo.cosine", kElementwise, 1, 40)                              \
  X(kCountLeadingZeros, "stablehlo.count_leading_zeros", kElementwise, 1, 2)       \
  X(kDivide, "stablehlo.divide", kElementwise, 2, 4)                               \
  X(kExponential, "stablehlo.exponential", kElementwise, 1, 15)                    \
  X(kExponentialMinusOne, "stablehlo.exponential_minus_one", kElementwise, 1, 20)  \
  X(kFloor, "stablehlo.floor", kElementwise, 1, 1)                                 \
  X(kFma, "stablehlo.fma", kElementwise, 3, 1)                                     \
  X(kImag, "stablehlo.imag", kElementwise, 1, 0)                                   \
  X(kIsFinite, "stablehlo.is_finite", kElementwise, 1, 1)                          \
  X(kLog, "stablehlo.log", kElementwise, 1, 20)                                    \
  X(kLogPlusOne, "stablehlo.log_plus_one", kElementwise, 1, 25)                    \
  X(kLogistic, "stablehlo.logistic", kElementwise, 1, 20)                          \
  X(kMaximum, "stablehlo.maximum", kElementwise, 2, 1)                             \
  X(kMinimum, "stablehlo.minimum", kElementwise, 2, 1)                             \
  X(kMultiply, "stablehlo.multiply", kElementwise, 2, 1)                           \
  X(kNegate, "stablehlo.negate", kElementwise, 1, 1)                               \
  X(kNot, "stablehlo.not", kElementwise, 1, 1)                                     \
  X(kOr, "stablehlo.or", kElementwise, 2, 1)                                       \
  X(kPopcnt, "stablehlo.popcnt", kElementwise, 1, 1)                               \
  X(kPower, "stablehlo.power", kElementwise, 2, 60)                                \
  X(kReal, "stablehlo.real", kElementwise, 1, 0)                                   \
  X(kReducePrecision, "stablehlo.reduce_precision", kElementwise, 1, 6)            \
  X(kRemainder, "stablehlo.remainder", kElementwise, 2, 20)                        \
  X(kRoundNearestAfz, "stablehlo.round_nearest_afz", kElementwise, 1, 3)           \
  X(kRoundNearestEven, "stablehlo.round_nearest_even", kElementwise, 1, 1)         \
  X(kRsqrt, "stablehlo.rsqrt", kElementwise, 1, 6)                                 \
  X(kSelect, "stablehlo.select", kElementwise, 3, 1)                               \
  X(kShiftLeft, "stablehlo.shift_left", kElementwise, 2, 1)                        \
  X(kShiftRightArithmetic, "stablehlo.shift_right_arithmetic", kElementwise, 2, 1) \
  X(kShiftRightLogical, "stablehlo.shift_right_logical", kElementwise, 2, 1)       \
  X(kSign, "stablehlo.sign", kElementwise, 1, 2)                                   \
  X(kSine, "stablehlo.sine", kElementwise, 1, 40)                                  \
  X(kSqrt, "stablehlo.sqrt", kElementwise, 1, 6)                                   \
  X(kSubtract, "stablehlo.subtract", kElementwise, 2, 1)                           \
  X(kTan, "stablehlo.tan", kElementwise, 1, 45)                                    \
  X(kTanh, "stablehlo.tanh", kElementwise, 1, 20)                                  \
  X(kUnitRoot, "pumice.unit_root", kElementwise, 2, 30)                            \
  X(kXor, "stablehlo.xor", kElementwise, 2, 1)                                     \
  X(kBroadcastInDim, "stablehlo.broadcast_in_dim", kMover, 1, 0)                   \
  X(kConcatenate, "stablehlo.concatenate", kMover, -1, 2)                          \
  X(kDynamicSlice, "stablehlo.dynamic_slice", kMover, -1, 0)                       \
  X(kGather, "stablehlo.gather", kMover, 2, 4)                                     \
  X(kPad, "stablehlo.pad", kMover, 2, 2)                                           \
  X(kReshape, "stablehlo.reshape", kMover, 1, 0)                                   \
  X(kReverse, "stablehlo.reverse", kMover, 1, 0)                                   \
  X(kSlice, "stablehlo.slice", kMover, 1, 0)                                       \
  X(kTranspose, "stablehlo.transpose", kMover, 1, 0)                               \
  X(kView, "pumice.view", kMover, 1, 0)                                            \
  X(kConvolution, "stablehlo.convolution", kHero, 2, 2)                            \
  X(kDft, "pumice.dft", kHero, 2, 8)                                               \
  X(kDotGeneral, "stablehlo.dot_general", kHero, 2, 2)                             \
  X(kDynamicUpdateSlice, "stablehlo.dynamic_update_slice", kHero, -1, 0)           \
  X(kFft, "stablehlo.fft", kHero, 1, 8)                                            \
  X(kLinalg, "pumice.linalg", kHero, -1, 1)                                        \
  X(kNextCount, "pumice.next_count", kHero, 1, 1)                                  \
  X(kReduce, "stablehlo.reduce", kHero, -1, 1)                                     \
  X(kReduceWindow, "stablehlo.reduce_window", kHero, -1, 1)                        \
  X(kScan, "pumice.scan", kHero, -1, 1)                                            \
  X(kScatter, "stablehlo.scatter", kHero, -1, 1)                                   \
  X(kScatterRows, "pumice.scatter_rows", kHero, -1, 1)                             \
  X(kSort, "stablehlo.sort", kHero, -1, 1)                                         \
  X(kCall, "func.call", kControl, -1, 0)                                           \
  X(kCase, "stablehlo.case", kControl, -1, 0)                                      \
  X(kWhile, "stablehlo.while", kControl, -1, 0)                                    \
  X(kRecv, "stablehlo.recv", kTransfer, 1, 0)                                      \
  X(kSend, "stablehlo.send", kTransfer, -1, 0)                                     \
  X(kRecvStart, "pumice.recv_start", kTransfer, 1, 0)                              \
  X(kSendDone, "pumice.send_done", kTransfer, 1, 0)                                \
  X(kExchange, "pumice.exchange", kTransfer, 1, 0)                                 \
  X(kMove, "pumice.move", kKernel, 1, 0)                                           \
  X(kCopy, "pumice.copy", kKernel, 1, 0)                                           \
  X(kFusion, "pumice.fusion", kKernel, -1, 0)

enum class Op : uint8_t {
#define PUMICE_OP_ENUMERATOR(enumerator, ...) enumerator,
  PUMICE_OPS(PUMICE_OP_ENUMERATOR)
#undef PUMICE_OP_ENUMERATOR
};

struct OpInfo {
  std::string_view name;
  OpClass op_class;
  int operands;
  int cost;

  std::string_view short_name() const { return name.substr(name.find('.') + 1); }
};

const OpInfo& op_info(Op op);
std::optional<Op> op_named(std::string_view name);

inline OpClass op_class(Op op) { return op_info(op).op_class; }
inline bool is_elementwise(Op op) { return op_class(op) == OpClass::kElementwise; }

}  // namespace pumice
