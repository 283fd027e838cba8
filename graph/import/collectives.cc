// StableHLO's collectives, with their groups turned into lists of device numbers.
#include "graph/collectives.h"

#include <algorithm>

#include "graph/import/expansions.h"
#include "graph/limits.h"
#include "graph/rules/checks.h"

namespace pumice::importer {
namespace {

using rules::require;

// What the numbers in an operation's lists count.
enum class Counted : uint8_t { kReplicas, kPartitions, kReplicasWithAllPartitions, kDevices };

Counted counted_by(const syntax::Operation& op) {
  if (op.integer(op.find("handle") ? "handle" : "channel_id", 0) <= 0) return Counted::kReplicas;
  if (op.name.ends_with("all_to_all") || op.name.starts_with("stablehlo.collective_")) return Counted::kPartitions;
  return op.integer("use_global_device_ids", 0) ? Counted::kDevices : Counted::kReplicasWithAllPartitions;
}

// A row that is shorter than the others ends in -1.
Groups read_rows(const syntax::Operation& op, std::string_view list, int64_t id_count) {
  const auto* table = syntax::get_if<syntax::Tensor>(op.find(list));
  if (!table || table->shape.elements() == 0) return {};
  require(table->shape.rank() == 2 && is_integer(table->shape.dtype), "its {} must be a matrix of integers", list);
  check_limit(table->shape.elements(), kMaxDevices * kMaxDevices, "entries in a collective's groups");
  Groups rows(table->shape.dims[0]);
  for (int64_t k = 0; k < table->shape.elements(); ++k) {
    const int64_t id = table->literal.integer(k);
    require(id >= -1 && id < id_count, "its {} name device {}, but the program is compiled for {}", list, id, id_count);
    if (id >= 0) rows[k / table->shape.dims[1]].push_back(id);
  }
  return rows;
}

Groups read_groups(const Site& site, std::string_view list) {
  const auto [replicas, partitions] = site.grid;
  const Counted counted = counted_by(site.op);
  const int64_t id_count = counted == Counted::kDevices      ? site.grid.devices()
                           : counted == Counted::kPartitions ? partitions
                                                             : replicas;
  Groups rows = read_rows(site.op, list, id_count);
  if (rows.empty() && list == "replica_groups") rows = {iota_dims(id_count)};
  Groups groups;
  for (const Dims& row : rows) {
    require(!row.empty(), "its {} have an empty row", list);
    for (int64_t other = 0; other < site.grid.devices() / id_count; ++other) {
      if (other == 0 || counted != Counted::kReplicasWithAllPartitions) groups.emplace_back();
      for (int64_t id : row) {
        groups.back().push_back(counted == Counted::kPartitions ? other * partitions + id
                                : counted == Counted::kDevices  ? id
                                                                : id * partitions + other);
      }
    }
  }
  return groups;
}

Fold fold_of(const Regions& regions) {
  if (regions.empty()) return fold_with(Op::kAdd);
  const Computation& combiner = *regions[0];
  require(combiner.returned().size() == 1, "its region must return one value");
  if (const auto op = lone_operation(combiner); op == Op::kAdd || op == Op::kMultiply) return fold_with(*op);
  return [&combiner](Builder& builder, const Values& parts) {
    Value total = parts[0];
    for (Value part : std::span(parts).subspan(1)) {
      total = apply_elementwise(builder, combiner, {total, part}, total.dims())[0];
    }
    return total;
  };
}

Groups read_pairs(const Site& site) {
  if (site.op.name == "stablehlo.collective_permute") return read_groups(site, "source_target_pairs");
  Groups pairs;
  for (const Dims& group : read_groups(site, "replica_groups")) {
    for (int64_t target : group) pairs.push_back({group[0], target});
  }
  return pairs;
}

Value import_collective(Site& site, Value array, const Regions& regions) {
  const std::string_view name = std::string_view(site.op.name).substr(site.op.name.find('.') + 1);
  Collectives collectives(site.builder, site.grid.devices());
  if (name.starts_with("collective_")) {
    const Groups pairs = read_pairs(site);
    rules::check_groups({ExchangeAttrs::Pattern::kPairs, pairs}, site.grid.devices());
    return collectives.permute(array, pairs, name);
  }
  const Groups groups = read_groups(site, "replica_groups");
  const bool may_be_uneven = name == "all_reduce" || name == "cross-replica-sum";
  rules::check_groups({may_be_uneven ? ExchangeAttrs::Pattern::kGather : ExchangeAttrs::Pattern::kDeal, groups},
                      site.grid.devices());
  if (may_be_uneven) return collectives.all_reduce(array, fold_of(regions), groups);

  const auto dimension = [&](std::string_view attribute, bool is_cut) {
    const int64_t number = site.op.integer(attribute);
    rules::require_dimension(number, array.shape().rank(), attribute);
    require(!is_cut || array.dims()[number] % std::ssize(groups[0]) == 0, "{} devices cannot share a dimension of {}",
            groups[0].size(), array.dims()[number]);
    return number;
  };
  if (name == "all_gather") return collectives.all_gather(array, dimension("all_gather_dim", false), groups);
  if (name == "all_to_all") {
    return collectives.all_to_all(array, dimension("split_dimension", true), dimension("concat_dimension", false),
                                  groups);
  }
  return collectives.reduce_scatter(array, dimension("scatter_dimension", true), fold_of(regions), groups);
}

}  // namespace

bool is_collective(std::string_view name) {
  constexpr std::string_view kNames[] = {"stablehlo.all_gather",         "stablehlo.all_reduce",
                                         "stablehlo.all_to_all",         "stablehlo.collective_broadcast",
                                         "stablehlo.collective_permute", "stablehlo.cross-replica-sum",
                                         "stablehlo.reduce_scatter"};
  return std::ranges::count(kNames, name) > 0;
}

// A reduction may give a wider type than it takes.
Values collective(Site& site, const Regions& regions) {
  require(site.operands.size() == site.shapes.size(), "it must have a result for each operand");
  Values results;
  for (Value array : site.operands) {
    results.push_back(import_collective(site, site.builder.convert(array, site.shapes[results.size()].dtype), regions));
  }
  return results;
}

Values device_id(Site& site) {
  const auto [replicas, partitions] = site.grid;
  const Axis axis = site.op.name == "stablehlo.replica_id" ? Axis{partitions, replicas} : Axis{1, partitions};
  if (axis.size == 1) return {site.builder.zeros({DType::kU32})};
  return {site.builder.convert(Collectives(site.builder, site.grid.devices()).position_along({&axis, 1}), DType::kU32)};
}

}  // namespace pumice::importer
