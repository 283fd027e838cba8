#include "compiler/fusion/batches.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "analysis/in_place.h"
#include "compiler/codegen/kernel_builder.h"
#include "compiler/codegen/templates.h"
#include "compiler/loop_kernel/sizing.h"
#include "graph/builder.h"

namespace pumice {
namespace {

// A larger one fills a device for about as long as its launch takes.
constexpr int64_t kLargestPart = 1 << 16;
constexpr size_t kFewestParts = 4;
// A stretch takes its steps one after another, but a batch in the middle of one costs two more launches.
constexpr size_t kFewestPartsInStretch = 16;

// Fusions that can all wait until the place of the last.
struct Batch {
  std::vector<const Instruction*> parts;
  bool is_open = true;
};

// The operations of a fusion that might be a part. Equal kernels have equal ones, and finding those is far dearer.
std::optional<std::string> operations_of(const Instruction& fusion) {
  if (fusion.op != Op::kFusion || fusion.has_effects || !heroes_of(fusion).empty()) return std::nullopt;
  if (fusion.shape().bytes() == 0 || fusion.shape().elements() > kLargestPart) return std::nullopt;
  std::string operations;
  for (const auto& member : fusion.regions[0]->instructions) {
    if (is_elementwise(member->op)) operations += static_cast<char>(member->op);
  }
  return operations;
}

std::deque<Batch> find_batches(const Computation& computation, const DeviceInfo& device) {
  std::unordered_map<std::string, size_t> counts;
  for (const auto& instruction : computation.instructions) {
    if (const auto operations = operations_of(*instruction)) ++counts[*operations];
  }
  std::deque<Batch> batches;
  std::unordered_map<std::string, Batch*> by_kernel;
  std::unordered_map<const Instruction*, Batch*> by_part;
  for (const auto& instruction : computation.instructions) {
    for (Value operand : instruction->operands) {
      if (const auto found = by_part.find(operand.def); found != by_part.end()) found->second->is_open = false;
    }
    const auto operations = operations_of(*instruction);
    if (!operations || counts[*operations] < kFewestParts) continue;
    const std::optional<std::string> kernel = kernel_as_part(*instruction, device);
    if (!kernel) continue;
    Batch*& batch = by_kernel[*kernel];
    if (!batch || !batch->is_open ||
        (batch->parts.size() + 1) * instruction->shapes.size() > InPlaceRules::kMostResults) {
      batch = &batches.emplace_back();
    }
    batch->parts.push_back(instruction.get());
    by_part[instruction.get()] = batch;
  }
  std::erase_if(batches, [&](const Batch& batch) {
    const auto is_small = [&](const Instruction* part) { return suits_stretch(*part, device); };
    return batch.parts.size() < (std::ranges::all_of(batch.parts, is_small) ? kFewestPartsInStretch : kFewestParts);
  });
  return batches;
}

// Parts share no parameter, so that each read of an array counts by itself for results that would take its place.
Instruction& join_parts(const Batch& batch, Computation& computation) {
  const Origin& origin = batch.parts[0]->origin;
  Instruction& fusion =
      Builder(computation, origin).add(Op::kFusion, {}, {}, FusionAttrs{.parts = std::ssize(batch.parts)});
  Builder body(fusion.add_region(std::make_unique<Computation>()), origin);
  std::vector<Values> parameters(batch.parts.size());
  for (size_t k = 0; k < batch.parts.size(); ++k) {
    for (Value operand : batch.parts[k]->operands) {
      fusion.operands.push_back(operand);
      parameters[k].push_back(body.parameter(operand.shape()));
    }
  }
  Values returned;
  for (size_t k = 0; k < batch.parts.size(); ++k) {
    std::ranges::copy(body.inline_region(*batch.parts[k]->regions[0], parameters[k]), std::back_inserter(returned));
    std::ranges::copy(batch.parts[k]->shapes, std::back_inserter(fusion.shapes));
  }
  body.finish(std::move(returned));
  return fusion;
}

}  // namespace

void join_batches(Computation& computation, const DeviceInfo& device) {
  const std::deque<Batch> batches = find_batches(computation, device);
  std::unordered_map<const Instruction*, const Batch*> by_part;
  for (const Batch& batch : batches) {
    for (const Instruction* part : batch.parts) by_part[part] = &batch;
  }
  std::unordered_map<Value, Value> joined;
  auto originals = std::exchange(computation.instructions, {});
  for (auto& instruction : originals) {
    for (Value& operand : instruction->operands) {
      if (const auto found = joined.find(operand); found != joined.end()) operand = found->second;
    }
    const auto batch = by_part.find(instruction.get());
    if (batch == by_part.end()) {
      computation.append(std::move(instruction));
    } else if (batch->second->parts.back() == instruction.get()) {
      const Instruction& fusion = join_parts(*batch->second, computation);
      int number = 0;
      for (const Instruction* part : batch->second->parts) {
        for (Value result : part->results()) joined[result] = fusion.result(number++);
      }
    }
  }
}

}  // namespace pumice
