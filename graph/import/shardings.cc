#include "graph/import/shardings.h"

#include <algorithm>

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
    scanner.expect("[");
    scanner.list_until("]", [&] { mesh.device_order.push_back(scanner.integer()); });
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
