// Where a program's arrays lie: turns the shardings that it is written with into instructions and module fields.
#pragma once

#include "graph/import/shardings.h"
#include "graph/import/site.h"

namespace pumice::importer {

// With one partition it reads no sharding, and adds nothing.
class Placement {
 public:
  Placement(const syntax::Region& module_body, DeviceGrid grid)
      : reader_(module_body, grid.partitions), is_partitioned_(grid.partitions > 1) {}

  // Takes the attributes of a parameter or a result of the entry, which may be null.
  ShardingRequest request_at_edge(const syntax::Dictionary* attributes, const Shape& shape);

  // Gives `values`, with the shardings in `attribute` asked of them.
  Values constrain(const Values& values, const syntax::Attribute* attribute, Builder& builder);

  // The one device that makes a transfer to or from the host. Unset where each device makes its own.
  std::optional<int64_t> transferring_device(const syntax::Operation& op);

  // `call_body` adds the call of the body, on the site's operands, which are shards by then.
  Values manual_computation(Site& site, const std::function<Values()>& call_body);

  const std::vector<Axes>& mesh_axes() const { return reader_.mesh_axes(); }

 private:
  ShardingRequest manual_edge(const WrittenSharding& written, const Shape& whole, const Axes& manual) const;

  ShardingReader reader_;
  const bool is_partitioned_;
  Axes manual_;  // Of the manual computations that are being read.
};

}  // namespace pumice::importer
