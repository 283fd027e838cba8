// Reads meshes and shardings, which both readers keep as text.
#pragma once

#include <map>

#include "graph/syntax/tree.h"

namespace pumice::text {
class Scanner;
}

namespace pumice::importer {

struct Mesh {
  std::map<std::string, Axis> axes;  // Whole, and so of any size.
  Dims device_order;
  int64_t size = 1;
};

struct WrittenSharding {
  Mesh mesh;
  ShardingRequest request;

  // Where the mesh has no axes and names one device.
  std::optional<int64_t> only_device() const;
  // For an array of `shape`, without the axes that are `manual` and those that would cut it unevenly.
  ShardingRequest for_array(const Shape& shape, const Axes& manual = {}) const;
};

class ShardingReader {
 public:
  ShardingReader(const syntax::Region& module_body, int64_t partitions);

  // Takes one sharding, or one for each value. Empty where `attribute` is null.
  std::vector<WrittenSharding> read(const syntax::Attribute* attribute);
  WrittenSharding read_gspmd(std::string_view written, int64_t rank) const;
  static Axes manual_axes(const syntax::Attribute* attribute, const Mesh& mesh);

  // Of every mesh that has been read so far.
  const std::vector<Axes>& mesh_axes() const { return mesh_axes_; }

 private:
  Mesh read_mesh(text::Scanner& scanner);
  WrittenSharding read_sharding(text::Scanner& scanner);

  const int64_t partitions_;
  std::map<std::string, std::string_view> mesh_texts_;
  std::vector<Axes> mesh_axes_;
};

}  // namespace pumice::importer
