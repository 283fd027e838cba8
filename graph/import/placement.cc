#include "graph/import/placement.h"

#include <algorithm>

#include "graph/rules/checks.h"

namespace pumice::importer {

using rules::require;

ShardingRequest Placement::request_at_edge(const syntax::Dictionary* attributes, const Shape& shape) {
  std::vector<WrittenSharding> written = reader_.read(find(attributes, "sdy.sharding"));
  if (written.empty()) {
    const auto* gspmd = syntax::get_if<std::string>(find(attributes, "mhlo.sharding"));
    if (!gspmd) return ShardingRequest::any(shape.rank());
    if (*gspmd == "{replicated}") return {Sharding::whole(shape.rank()), std::vector(shape.rank(), false)};
    written = {reader_.read_gspmd(*gspmd, shape.rank())};
  }
  ShardingRequest request = written[0].for_array(shape);
  if (!written[0].only_device() && request.sharding != written[0].request.sharding) {
    fail(Code::kUnimplemented, "the sharding of an argument or a result cuts {} into unequal parts", to_string(shape));
  }
  return request;
}

Values Placement::constrain(const Values& values, const syntax::Attribute* attribute, Builder& builder) {
  if (!is_partitioned_) return values;
  const std::vector<WrittenSharding> written = reader_.read(attribute);
  Values constrained = values;
  for (size_t k = 0; k < values.size() && written.size() == values.size(); ++k) {
    const Shape& shape = values[k].shape();
    if (shape.dtype == DType::kToken || written[k].only_device()) continue;
    constrained[k] = builder.add_value(Op::kShard, {values[k]}, shape, written[k].for_array(shape, manual_));
  }
  return constrained;
}

std::optional<int64_t> Placement::transferring_device(const syntax::Operation& op) {
  if (!is_partitioned_ || !manual_.empty()) return std::nullopt;
  const std::vector<WrittenSharding> written = reader_.read(op.find("sdy.sharding"));
  return written.empty() ? 0 : written[0].only_device().value_or(0);
}

ShardingRequest Placement::manual_edge(const WrittenSharding& written, const Shape& whole, const Axes& manual) const {
  if (!written.mesh.device_order.empty()) fail(Code::kUnimplemented, "its mesh lists the devices in another order");
  ShardingRequest edge = written.for_array(whole, manual_);
  edge.manual = manual;
  const auto is_manual = [&](Axis axis) { return has_axis(manual, axis); };
  for (int64_t d = 0; d < whole.rank(); ++d) {
    const Axes& axes = edge.sharding.dims[d];
    require(std::ranges::is_partitioned(axes, is_manual) &&
                std::ranges::count_if(axes, is_manual) ==
                    std::ranges::count_if(written.request.sharding.dims[d], is_manual),
            "the manual axes must come first in dimension {} of {}, and cut it into equal parts", d, to_string(whole));
  }
  return edge;
}

Values Placement::manual_computation(Site& site, const std::function<Values()>& call_body) {
  const std::vector<WrittenSharding> ins = reader_.read(site.op.find("in_shardings"));
  const std::vector<WrittenSharding> outs = reader_.read(site.op.find("out_shardings"));
  if (!is_partitioned_) return call_body();
  require(ins.size() == site.operands.size() && outs.size() == site.shapes.size(),
          "it needs a sharding for each operand and each result");
  // With no array at its edges it has no mesh, and nothing that could be divided.
  const Axes manual = ins.empty() && outs.empty() ? prime_axes(1, site.grid.partitions)
                                                  : ShardingReader::manual_axes(site.op.find("manual_axes"),
                                                                                (ins.empty() ? outs : ins)[0].mesh);
  for (size_t k = 0; k < ins.size(); ++k) {
    Value& operand = site.operands[k];
    if (operand.dtype() == DType::kToken) continue;
    const ShardingRequest edge = manual_edge(ins[k], operand.shape(), manual);
    operand = site.builder.add_value(Op::kEnterManual, {operand}, manual_shard_of(operand.shape(), edge), edge);
  }
  const std::vector<Shape> wholes = site.shapes;
  std::vector<ShardingRequest> edges;
  for (size_t k = 0; k < outs.size(); ++k) {
    site.shapes[k] = manual_shard_of(wholes[k], edges.emplace_back(manual_edge(outs[k], wholes[k], manual)));
  }

  Axes all_manual = manual_;
  all_manual.insert(all_manual.end(), manual.begin(), manual.end());
  const Overridden inside(manual_, all_manual);
  Values results = call_body();

  site.shapes = wholes;
  for (size_t k = 0; k < outs.size(); ++k) {
    if (wholes[k].dtype == DType::kToken) continue;
    results[k] = site.builder.add_value(Op::kLeaveManual, {results[k]}, wholes[k], edges[k]);
  }
  return results;
}

}  // namespace pumice::importer
