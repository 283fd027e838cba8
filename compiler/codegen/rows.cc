#include "compiler/codegen/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "compiler/codegen/fields.h"
#include "compiler/codegen/sizing.h"
#include "compiler/codegen/totals.h"
#include "compiler/passes/regions.h"

namespace pumice {
namespace {

constexpr int64_t kShortestVectorisedRow = 32;
constexpr int64_t kMostRowPasses = 2048;  // For one lane, which keeps rounding errors small.
// A row of so few passes stays in registers from one stage to the next. Others are loaded again, from the cache.
constexpr int64_t kMostKeptPasses = 4;
constexpr int64_t kMostKeptCost = 1500;
// A turn of a loop costs a CPU driver some 60 cycles, so a lane takes many elements in each.
constexpr int kMostRegistersInPass = 8;
constexpr int64_t kMostPassCost = 512;
constexpr int kLargestRowTeam = 512;
constexpr int kMostRowLeaders = 16;
// Past this, too few rows to fill the device are better reduced in parts, by several launches.
constexpr int64_t kLongestLoneRow = 1 << 16;

// The heroes, by how many others they must wait for.
std::vector<std::vector<const Instruction*>> stages_of(const Instruction& fusion) {
  std::vector<std::vector<const Instruction*>> stages;
  std::unordered_map<const Instruction*, size_t> awaited;
  for (const auto& member : fusion.regions[0]->instructions) {
    size_t depth = 0;
    for (Value operand : member->operands) depth = std::max(depth, awaited[operand.def]);
    if (member->op == Op::kReduce) {
      stages.resize(std::max(stages.size(), ++depth));
      stages[depth - 1].push_back(member.get());
    }
    awaited[member.get()] = depth;
  }
  return stages;
}

Rows rows_reduced_by(const Instruction& reduce) {
  return {reduce.shape().elements(), reduce.operands[0].shape().elements() / reduce.shape().elements()};
}

struct RowLayout {
  RowLayout(const Rows& rows, int64_t cost, const DeviceInfo& device)
      : width(rows.length >= kShortestVectorisedRow && rows.length % 4 == 0 ? 4 : 1), vectors(rows.length / width) {
    int lanes = static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(vectors, device.subgroup_size)));
    if (device.family == KernelFamily::kCpu) {
      if (rows.length < kShortestVectorisedRow) lanes = 1;
      by_lane = rows.length >= kShortestVectorisedRow && device.simd_lanes() > 0;
      if (by_lane) {
        lanes = device.simd_lanes();
        width = 1;
        vectors = rows.length;
        registers = static_cast<int>(std::bit_floor<uint64_t>(
            std::clamp<int64_t>(std::min(kMostPassCost / (cost + 1), vectors / lanes), 1, kMostRegistersInPass)));
      }
    } else {
      const int64_t most = std::min<int64_t>(
          {vectors, device.max_group_size, kLargestRowTeam, int64_t{device.subgroup_size} * kMostRowLeaders});
      const int64_t wanted = std::max(ceil_div(vectors, kMostKeptPasses), device.compute_units * 256 / rows.count);
      while (lanes < wanted && int64_t{2} * lanes <= most) lanes *= 2;
    }
    const int group_size = std::max(lanes, group_size_for(device, rows.count * lanes));
    team = {lanes, std::min(lanes, device.subgroup_size), group_size};
  }

  int64_t passes() const { return ceil_div(vectors, int64_t{team.lanes} * registers); }

  int width;
  int registers = 1;  // Vectors that a lane takes in one pass.
  int64_t vectors;
  Team team;
  bool by_lane = false;
};

// Writes the body of take_row.
class RowWriter {
 public:
  RowWriter(const Instruction& fusion, KernelBuilder& kernel, const Rows& rows, const RowLayout& layout)
      : fusion_(fusion), kernel_(kernel), rows_(rows), layout_(layout) {
    keeps_row_ = layout.passes() <= (layout.by_lane ? 1 : kMostKeptPasses) &&
                 layout.passes() * layout.width * fused_cost(fusion) <= kMostKeptCost;
    for (const auto& stage : stages_of(fusion)) {
      // Each has its own, since they may see the rows in different dimensions.
      for (const Instruction* hero : stage)
        all_totals_.emplace_back(std::vector{hero}, fmt::format("total{}", all_totals_.size()));
      stage_ends_.push_back(all_totals_.size());
    }
  }

  std::string write() && {
    std::string shared;
    for (const Totals& totals : all_totals_) {
      shared += totals.shared_declarations(layout_.team);
      text_ += totals.declare(0);
    }
    start_block();
    for (size_t end : stage_ends_) reduce_stage(std::span(all_totals_).subspan(finished_, end - finished_));
    write_results();
    return fmt::format("{}void take_row(Buffers buffers, uint row, uint thread, bool is_wanted) {{\n{}{}}}\n\n", shared,
                       text_, in_braces(emitter_->block()));
  }

 private:
  CodeBlock& block() { return emitter_->block(); }
  Index row() { return block().algebra().common_variable("row", rows_.count); }

  Index lane() {
    if (layout_.by_lane) return block().algebra().lane();
    return block().algebra().modulo(block().algebra().variable("thread", layout_.team.group_size), layout_.team.lanes);
  }

  void start_block() {
    emitter_.emplace(kernel_.emitter());
    if (layout_.by_lane) block().algebra().start_lanes(layout_.team.lanes, true);
    for (size_t k = 0; k < finished_; ++k) all_totals_[k].bind(*emitter_, all_totals_[k].variables(0), row());
  }

  // Takes the places in the row of one vector, whether it exists, and whether it is the lane's first.
  using Visit = std::function<void(const std::vector<Index>&, const std::string&, std::string_view)>;

  // Each lane takes `count` vectors, from the team's `first` on. With several, all exist.
  void visit_vectors(const Index& first, int64_t count, std::string_view is_first, const Visit& visit) {
    const Index wanted = lane() + first * layout_.team.lanes;
    const Index start = block().algebra().confine(wanted, layout_.vectors) * layout_.width;
    std::vector<Index> columns;
    for (int64_t vector = 0; vector < count; ++vector) {
      for (int k = 0; k < layout_.width; ++k)
        columns.push_back(start + vector * layout_.team.lanes * layout_.width + k);
    }
    visit(columns, block().is_below(wanted, layout_.vectors), is_first);
  }

  void for_each_pass(const Visit& visit) {
    const int64_t whole = layout_.vectors / layout_.team.lanes, registers = layout_.registers;
    int64_t done = 0;
    if (!keeps_row_) {
      const int64_t passes = whole / registers;
      text_ += in_braces(block());
      start_block();
      visit_vectors(block().algebra().common_variable("pass", passes) * registers, registers, "pass == 0u", visit);
      text_ += counted_loop("pass", passes, block().finish());
      start_block();
      done = passes * registers;
    }
    while (done * layout_.team.lanes < layout_.vectors) {
      const int64_t count = std::clamp<int64_t>(whole - done, 1, registers);
      visit_vectors({.constant = done}, count, done == 0 ? "true" : "false", visit);
      done += count;
    }
  }

  void reduce_stage(std::span<const Totals> stage) {
    for_each_pass([&](const std::vector<Index>& columns, const std::string& exists, std::string_view is_first) {
      for (const Totals& totals : stage)
        totals.take_terms(*emitter_, totals.variables(0), row(), columns, exists, is_first);
    });
    for (const Totals& totals : stage) {
      totals.join(*emitter_, totals.variables(0), layout_.team);
      totals.finish(*emitter_, totals.variables(0));
      totals.bind(*emitter_, totals.variables(0), row());
    }
    finished_ += stage.size();
  }

  // Those results that have `elements`. All is loaded before anything is stored, since a result may replace an operand.
  void store(int64_t elements, const std::vector<Index>& offsets, const std::string& condition) {
    const Values& results = fusion_.regions[0]->returned();
    for (const Index& offset : offsets) {
      for (int k = 0; k < results.size(); ++k) {
        if (results[k].shape().elements() != elements) continue;
        const std::string value = emitter_->element(results[k], offset);
        block().store(kernel_.address(kernel_.result_buffer(k), Access::kWrite), results[k].dtype(), offset, value);
      }
    }
    block().store_now(condition);
  }

  void write_results() {
    block().statement("if (!is_wanted) return;");
    const auto is_whole = [&](const Shape& shape) { return shape.elements() > rows_.count; };
    if (std::ranges::any_of(fusion_.shapes, is_whole)) {
      for_each_pass([&](std::vector<Index> columns, const std::string& exists, std::string_view) {
        for (Index& column : columns) column = row() * rows_.length + column;
        store(rows_.count * rows_.length, columns, exists);
      });
    }
    store(rows_.count, {row()}, block().is_below(lane(), 1));
  }

  const Instruction& fusion_;
  KernelBuilder& kernel_;
  const Rows rows_;
  const RowLayout layout_;
  bool keeps_row_ = false;
  std::vector<Totals> all_totals_;
  std::vector<size_t> stage_ends_;
  size_t finished_ = 0;
  std::optional<Emitter> emitter_;
  std::string text_;
};

}  // namespace

std::optional<Rows> rows_of(const Instruction& fusion, const DeviceInfo& device) {
  const std::vector<const Instruction*> heroes = heroes_of(fusion);
  const auto takes_any_order = [](const Instruction* hero) {
    return hero->op == Op::kReduce && hero->shapes.size() == 1 && is_commutative(*hero->regions[0]) &&
           is_elementwise_region(*hero->regions[0]);
  };
  if (heroes.empty() || !std::ranges::all_of(heroes, takes_any_order)) return std::nullopt;
  const Value input = heroes[0]->operands[0];
  const Dims kept = other_dims(input.shape().rank(), heroes[0]->dims_attr());
  const Dims reduced = other_dims(input.shape().rank(), kept);
  if (input.shape().elements() == 0 || needs_wide_offsets(fusion, device)) return std::nullopt;
  const Rows rows = rows_reduced_by(*heroes[0]);
  if (rows.length < 2 || std::ranges::any_of(kept, [&](int64_t d) { return d > reduced[0] && input.dims()[d] > 1; })) {
    return std::nullopt;
  }
  const bool leaves_device_idle = rows.count < device.compute_units && rows.length > kLongestLoneRow;
  if (leaves_device_idle || RowLayout(rows, fused_cost(fusion), device).passes() > kMostRowPasses) return std::nullopt;
  if (KernelBuilder(fusion, device).fastest_axis({input}, {kept, reduced}) != 1) return std::nullopt;
  return rows;
}

bool reads_own_places(const Instruction& fusion, const Rows& rows, const std::vector<int>& operands) {
  const Computation& body = *fusion.regions[0];
  Index row, place;
  bool is_in_row = true, is_own = true;
  Emitter trial([&](CodeBlock&, Value parameter, const Index& offset) {
    if (std::ranges::any_of(operands, [&](int k) { return body.parameter(k) == parameter; })) {
      is_own &= parameter.shape().elements() == rows.count ? offset == row : is_in_row && offset == place;
    }
    return "element";
  });
  row = trial.algebra().variable("row", rows.count);
  place = row * rows.length + trial.algebra().variable("column", rows.length);
  for (const Instruction* hero : heroes_of(fusion)) {
    trial.element(hero->operands[0], place);
    trial.element(hero->operands[1], {});
    trial.bind(hero->result(), row, "total");
  }
  for (Value result : body.returned()) {
    is_in_row = result.shape().elements() > rows.count;
    trial.element(result, is_in_row ? place : row);
  }
  return is_own;
}

bool suits_row_kernel(const Instruction& fusion, const DeviceInfo& device) {
  const std::optional<Rows> rows =
      device.simd_lanes() > 0 && device.quirks.max_loop_steps == 0 ? rows_of(fusion, device) : std::nullopt;
  return (rows && rows->length >= kShortestVectorisedRow) || needs_row_kernel(fusion);
}

bool needs_row_kernel(const Instruction& fusion) {
  const auto stages = stages_of(fusion);
  const Instruction& first = *stages[0][0];
  const auto differs = [&](const Instruction* hero) {
    return hero->operands[0].dims() != first.operands[0].dims() || hero->attributes != first.attributes;
  };
  const auto is_larger = [&](const Shape& shape) { return shape.elements() > first.shape().elements(); };
  return stages.size() > 1 || std::ranges::any_of(stages[0], differs) || std::ranges::any_of(fusion.shapes, is_larger);
}

Launches emit_rows(const Instruction& fusion, const DeviceInfo& device) {
  const Rows rows = rows_reduced_by(*heroes_of(fusion)[0]);
  const RowLayout layout(rows, fused_cost(fusion), device);
  KernelBuilder kernel(fusion, device);
  kernel.define_offset("ROWS", rows.count);
  kernel.define("LANES", layout.team.lanes);
  kernel.use_simd(layout.by_lane);
  kernel.add_function(RowWriter(fusion, kernel, rows, layout).write());
  const int64_t groups = ceil_div(rows.count, layout.team.group_size / layout.team.lanes);
  const int64_t work = rows.count * rows.length * 2 * (fused_cost(fusion) + 2);
  return {{kernel.finish({"rows"}, layout.team.group_size, groups, work)}};
}

}  // namespace pumice
