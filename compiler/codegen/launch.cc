#include "compiler/codegen/launch.h"

#include <algorithm>

#include "compiler/codegen/kernel_builder.h"
#include "compiler/codegen/rows.h"
#include "compiler/codegen/scalar.h"
#include "compiler/codegen/templates.h"
#include "graph/builder.h"

namespace pumice {
namespace {

// Innermost and last first, so that an error names an operation of the user's and not a parameter.
void check_supported(const Computation& computation, const DeviceInfo& device) {
  for (auto it = computation.instructions.rbegin(); it != computation.instructions.rend(); ++it) {
    const Instruction& instruction = **it;
    if (instruction.op == Op::kReturn) continue;
    check_types_supported(instruction, device);
    if (instruction.op == Op::kWhile && device.quirks.max_loop_steps > 0) {
      fail_at(instruction, Code::kUnimplemented,
              "a loop in a combiner or a comparator is not supported on {}, whose driver silently ends long loops",
              device.name);
    }
    for (const auto& region : instruction.regions) check_supported(*region, device);
  }
}

// The other templates count in 32 bits, though what is fused around them may be of any size.
bool takes_any_size(Op hero) {
  constexpr Op kOps[] = {Op::kConvolution,  Op::kDotGeneral, Op::kDynamicUpdateSlice, Op::kReduce,
                         Op::kReduceWindow, Op::kScan,       Op::kScatterRows,        Op::kSort};
  return std::ranges::count(kOps, hero) > 0;
}

bool has_huge_scratch(const Launches& emitted) {
  return std::ranges::any_of(emitted.launches, [](const Launch& launch) {
    return std::ranges::any_of(launch.arguments, [](const BufferUse& use) {
      return use.buffer.kind == BufferRef::Kind::kScratch && use.buffer.bytes > kMostBytes;
    });
  });
}

Launches emit_fusion(const Instruction& fusion, const DeviceInfo& device) {
  const std::vector<const Instruction*> heroes = heroes_of(fusion);
  if (fusion.as<FusionAttrs>().parts > 1) return emit_parts(fusion, device);
  if (heroes.empty()) return emit_loop(fusion, device);
  switch (heroes[0]->op) {
    case Op::kConvolution: return emit_convolution(fusion, device);
    case Op::kDft: return emit_dft(fusion, device);
    case Op::kDotGeneral: return emit_matmul(fusion, device);
    case Op::kDynamicUpdateSlice: return emit_update_slice(fusion, device);
    case Op::kNextCount: return emit_next_count(fusion, device);
    case Op::kLinalg: return emit_linalg(fusion, device);
    case Op::kReduce: return suits_row_kernel(fusion, device) ? emit_rows(fusion, device) : emit_reduce(fusion, device);
    case Op::kReduceWindow: return emit_reduce_window(fusion, device);
    case Op::kScan: return emit_scan(fusion, device);
    case Op::kScatterRows: return emit_scatter(fusion, device);
    case Op::kSort: return emit_sort(fusion, device);
    default: fail_at(*heroes[0], Code::kInternal, "has no kernel template");
  }
}

// Moves bytes, as the widest words that fit, so that it serves every type and few kernels serve every copy.
Instruction copy_as_fusion(const Instruction& copy) {
  const int64_t bytes = copy.shape().bytes();
  const int word = bytes % 4 == 0 ? 4 : bytes % 2 == 0 ? 2 : 1;
  const Shape words{unsigned_type(word * 8), {bytes / word}};
  Instruction fusion{Op::kFusion, copy.operands, {words}, FusionAttrs{}, {}, copy.origin};
  Builder builder(fusion.add_region(std::make_unique<Computation>()), copy.origin);
  builder.finish({builder.parameter(words)});
  return fusion;
}

}  // namespace

void check_32_bit_sizes(const Instruction& hero) {
  for (const Values& values : {hero.operands, hero.results()}) {
    for (Value value : values) {
      if (value.shape().elements() <= kMostElements) continue;
      fail_at(hero, Code::kUnimplemented, "{} has 2^31 elements or more", to_string(value.shape()));
    }
  }
}

Launches emit_launches(const Instruction& instruction, const DeviceInfo& device) {
  if (std::ranges::all_of(instruction.shapes, [](const Shape& shape) { return shape.bytes() == 0; })) return {};
  if (instruction.op != Op::kFusion) return emit_launches(copy_as_fusion(instruction), device);
  check_supported(*instruction.regions[0], device);
  const std::vector<const Instruction*> heroes = heroes_of(instruction);
  for (const Instruction* hero : heroes) {
    if (!takes_any_size(hero->op)) check_32_bit_sizes(*hero);
  }
  Launches emitted = emit_fusion(instruction, device);
  if (!has_huge_scratch(emitted)) return emitted;
  if (!takes_any_size(heroes[0]->op)) fail_at(*heroes[0], Code::kUnimplemented, "it needs scratch memory past 4 GiB");
  DeviceInfo always_wide = device;
  always_wide.max_narrow_elements = 0;
  return emit_fusion(instruction, always_wide);
}

}  // namespace pumice
