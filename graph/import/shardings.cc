#include "graph/import/shardings.h"

#include <algorithm>

#include "graph/import/site.h"
#include "graph/limits.h"
#include "graph/rules/checks.h"
#include "graph/text/scanner.h"

namespace pumice::importer {
namespace {

using rules::require;
using text::Scanner;

// "x", or the part of it "x":(2)4, which has size 4 and follows a part of size 2.
void append_axis(Scanner& scanner, const Mesh& mesh, Axes& axes) {
  const std::string name = scanner.string();
  require(mesh.axes.contains(name), "the mesh has no axis \"{}\"", name);
  Axis axis = mesh.axes.at(name);
  if (scanner.accept(":")) {
    scanner.expect("(");
    const int64_t before = scanner.integer();
    scanner.expect(")");
    const int64_t size = scanner.integer();
    require(before > 0 && size > 0 && axis.size % before == 0 && axis.size / before % size == 0,
            "the axis \"{}\" has no part ({}){}", name, before, size);
    axis = {axis.stride * (axis.size / before / size), size};
  }
  std::ranges::copy(prime_axes(axis.stride, axis.size), std::back_inserter(axes));
}

// Tells whether the list ends in a question mark.
bool read_axes(Scanner& scanner, const Mesh& mesh, Axes& axes) {
  bool is_open = false;
  scanner.expect("{");
  scanner.list_until("}", [&] {
    is_open = scanner.accept("?");
    if (!is_open) append_axis(scanner, mesh, axes);
  });
  return is_open;
}

void skip_to(Scanner& scanner, char bracket) {
  while (scanner.peek() != bracket) scanner.skip_token();
}

Dims read_numbers(Scanner& scanner, std::string_view open, std::string_view close) {
  Dims numbers;
  scanner.expect(open);
  scanner.list_until(close, [&] { numbers.push_back(scanner.integer()); });
  return numbers;
}

// Of sizes that must multiply to `devices`.
Dims strides_of_tiles(const Dims& sizes, int64_t devices) {
  int64_t left = devices;
  for (int64_t size : sizes) {
    require(size > 0 && left % size == 0, "a sharding's tiles do not fit {} devices", devices);
    left /= size;
  }
  require(left == 1, "a sharding's tiles do not fit {} devices", devices);
  return row_major_strides(sizes);
}

// "3,1,2,0", or the numbers from 0 in an array that may be transposed: "<=[2,2]T(1,0)".
Dims read_tile_devices(Scanner& scanner, int64_t devices) {
  Dims order;
  if (!scanner.accept("<=")) {
    do order.push_back(scanner.integer());
    while (scanner.accept(","));
    return order;
  }
  const Dims sizes = read_numbers(scanner, "[", "]"), strides = strides_of_tiles(sizes, devices);
  const Dims unpermuted = iota_dims(std::ssize(sizes));
  const Dims permutation = scanner.accept("T") ? read_numbers(scanner, "(", ")") : unpermuted;
  check_limit(std::ssize(sizes), kMaxRank, "dimensions");
  require(std::ranges::is_permutation(permutation, unpermuted), "a sharding's devices have a wrong transposition");
  order = {0};
  for (int64_t d : permutation) {
    Dims longer;
    for (int64_t start : order) {
      for (int64_t k = 0; k < sizes[d]; ++k) longer.push_back(start + k * strides[d]);
    }
    order = std::move(longer);
  }
  return order;
}

}  // namespace

std::optional<int64_t> WrittenSharding::only_device() const {
  return mesh.axes.empty() && mesh.device_order.size() == 1 ? std::optional(mesh.device_order[0]) : std::nullopt;
}

ShardingRequest WrittenSharding::for_array(const Shape& shape, const Axes& manual) const {
  if (only_device()) return {Sharding::whole(shape.rank()), std::vector(shape.rank(), false)};
  require(std::ssize(request.open) == shape.rank(), "a sharding of {} dimensions does not fit {}", request.open.size(),
          to_string(shape));
  ShardingRequest fitted = request;
  const auto is_manual = [&](Axis axis) { return overlaps(manual, axis); };
  std::erase_if(fitted.sharding.unreduced, is_manual);
  for (int64_t d = 0; d < shape.rank(); ++d) {
    std::erase_if(fitted.sharding.dims[d], is_manual);
    fitted.sharding.dims[d] = dividing_start(fitted.sharding.dims[d], shape.dims[d]);
  }
  return fitted;
}

ShardingReader::ShardingReader(const syntax::Region& module_body, int64_t partitions) : partitions_(partitions) {
  for (const syntax::Operation& op : module_body.operations) {
    if (op.name == "sdy.mesh") mesh_texts_.emplace(op.string("sym_name", ""), op.string("mesh", ""));
  }
}

std::vector<WrittenSharding> ShardingReader::read(const syntax::Attribute* attribute) {
  if (!attribute) return {};
  const auto* written = syntax::get_if<std::string>(attribute);
  if (!written) fail(Code::kUnimplemented, "its sharding is in a form that Pumice cannot read");
  Scanner scanner(*written);
  skip_to(scanner, '<');
  if (!written->starts_with("#sdy.sharding_per_value")) return {read_sharding(scanner)};
  std::vector<WrittenSharding> shardings;
  scanner.expect("<");
  scanner.expect("[");
  scanner.list_until("]", [&] { shardings.push_back(read_sharding(scanner)); });
  return shardings;
}

// {devices=[2,1,3]<=[6] last_tile_dim_replicate}
WrittenSharding ShardingReader::read_gspmd(std::string_view written, int64_t rank) const {
  Scanner scanner(written);
  scanner.expect("{");
  if (!scanner.accept("devices")) fail(Code::kUnimplemented, "the sharding {}: {}", written, kOnlyShardy);
  scanner.expect("=");
  const Dims tiles = read_numbers(scanner, "[", "]"), strides = strides_of_tiles(tiles, partitions_);
  ShardingRequest request{.open = std::vector(rank, false), .device_order = read_tile_devices(scanner, partitions_)};
  const int64_t replicating = scanner.accept("last_tile_dim_replicate");
  if (!scanner.accept("}")) fail(Code::kUnimplemented, "the sharding {}: {}", written, kOnlyShardy);
  require(std::ssize(tiles) == rank + replicating, "the sharding {} does not fit a rank of {}", written, rank);
  require(std::ranges::is_permutation(request.device_order, iota_dims(partitions_)),
          "a sharding must list each device once");
  if (request.device_order == iota_dims(partitions_)) request.device_order.clear();
  for (int64_t d = 0; d < rank; ++d) request.sharding.dims.push_back(prime_axes(strides[d], tiles[d]));
  return {.request = request};
}

Axes ShardingReader::manual_axes(const syntax::Attribute* attribute, const Mesh& mesh) {
  const auto* written = syntax::get_if<std::string>(attribute);
  require(written, "it names no manual axes");
  Scanner scanner(std::string_view(*written).substr(std::min(written->find('{'), written->size())));
  Axes axes;
  read_axes(scanner, mesh, axes);
  return axes;
}

// <["x"=2, "y"=4], device_ids=[...]>
Mesh ShardingReader::read_mesh(Scanner& scanner) {
  Mesh mesh;
  skip_to(scanner, '<');
  scanner.expect("<");
  scanner.expect("[");
  scanner.list_until("]", [&] {
    const std::string name = scanner.string();
    scanner.expect("=");
    const int64_t size = scanner.integer();
    require(size > 0 && size <= kMaxDevices / mesh.size, "a mesh cannot have an axis of size {}", size);
    mesh.size *= size;
    for (auto& [other, axis] : mesh.axes) axis.stride *= size;
    require(mesh.axes.emplace(name, Axis{1, size}).second, "a mesh has two axes \"{}\"", name);
  });
  if (scanner.accept(",")) {
    skip_to(scanner, '[');
    mesh.device_order = read_numbers(scanner, "[", "]");
  }
  scanner.expect(">");
  if (mesh.axes.empty()) return mesh;

  require(mesh.size == partitions_, "its mesh has {} devices, but the program is compiled for {}", mesh.size,
          partitions_);
  require(mesh.device_order.empty() || std::ranges::is_permutation(mesh.device_order, iota_dims(mesh.size)),
          "its mesh must list each device once");
  if (mesh.device_order == iota_dims(mesh.size)) mesh.device_order.clear();
  for (const auto& [name, axis] : mesh.axes) {
    const Axes primes = prime_axes(axis.stride, axis.size);
    if (std::ranges::count(mesh_axes_, primes) == 0) mesh_axes_.push_back(primes);
  }
  return mesh;
}

// <@mesh, [{"x"}, {"y", ?}p1], replicated={"z"}, unreduced={"w"}>
WrittenSharding ShardingReader::read_sharding(Scanner& scanner) {
  WrittenSharding written;
  scanner.expect("<");
  if (scanner.peek() == '@') {
    const std::string name = scanner.symbol();
    require(mesh_texts_.contains(name), "there is no mesh @{}", name);
    Scanner definition(mesh_texts_[name]);
    written.mesh = read_mesh(definition);
  } else {
    written.mesh = read_mesh(scanner);
  }
  const Mesh& mesh = written.mesh;
  ShardingRequest& request = written.request;
  request.device_order = mesh.device_order;
  scanner.expect(",");
  scanner.expect("[");
  scanner.list_until("]", [&] {
    request.open.push_back(read_axes(scanner, mesh, request.sharding.dims.emplace_back()));
    if (scanner.at_word()) scanner.word();  // A priority.
  });
  while (scanner.accept(",")) {
    Axes& axes = scanner.word() == "unreduced" ? request.sharding.unreduced : request.barred;
    scanner.expect("=");
    if (scanner.at_word() && !scanner.accept("sum")) fail(Code::kUnimplemented, "only a sum can be left unreduced");
    read_axes(scanner, mesh, axes);
  }
  scanner.expect(">");

  Axes seen;
  for (Axis axis : request.sharding.all_axes()) {
    require(!overlaps(seen, axis), "a sharding uses an axis twice");
    seen.push_back(axis);
  }
  return written;
}

}  // namespace pumice::importer
