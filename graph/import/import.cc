// Functions, regions and the values that they capture.
#include "graph/import/import.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "graph/import/annotations.h"
#include "graph/import/expansions.h"
#include "graph/import/functions.h"
#include "graph/import/placement.h"
#include "graph/import/site.h"
#include "graph/limits.h"
#include "graph/rules/checks.h"
#include "graph/rules/rules.h"

namespace pumice::importer {
namespace {

using rules::require;
using syntax::Location;
using syntax::Operation;
using syntax::ValueId;

// An error that already names its operation.
struct PlacedError : Error {
  using Error::Error;
};

// A computation being built.
struct Scope {
  Computation& computation;
  Location call;  // Of the call that led to its function.
  std::unordered_map<ValueId, Values> values;

  const Values& operator[](ValueId id) const {
    const auto found = values.find(id);
    require(found != values.end(), "it uses a value that is not defined at that point");
    return found->second;
  }
};

// The values that `region` takes from `outer`, in the order of their first uses.
void find_outer_uses(const syntax::Region& region, const Scope& outer, std::unordered_set<ValueId>& seen,
                     std::vector<ValueId>& uses) {
  for (const Operation& op : region.operations) {
    for (ValueId id : op.operands) {
      if (outer.values.contains(id) && seen.insert(id).second) uses.push_back(id);
    }
    for (const syntax::Region& inner : op.regions) find_outer_uses(inner, outer, seen, uses);
  }
}

std::vector<ValueId> outer_uses(std::span<const syntax::Region> regions, const Scope& outer) {
  std::unordered_set<ValueId> seen;
  std::vector<ValueId> uses;
  for (const syntax::Region& region : regions) find_outer_uses(region, outer, seen, uses);
  return uses;
}

// The captured values that the regions of `op` must be given. Constants are rebuilt inside instead: all of them for a
// region that cannot be given anything, else those that cost nothing.
Values passed_captures(const Operation& op, const Scope& outer, bool can_pass) {
  Values passed;
  std::unordered_set<Value> seen;
  for (ValueId id : outer_uses(op.regions, outer)) {
    for (Value value : outer[id]) {
      if (is_constant_expression(value) && (!can_pass || value.dims().empty() || splat_of(value))) continue;
      if (!can_pass) fail(Code::kUnimplemented, "its region uses a value from outside that is not a constant");
      if (seen.insert(value).second) passed.push_back(value);
    }
  }
  return passed;
}

// Follows a selector back to a constant, through the cases that JAX makes of a platform's number.
std::optional<size_t> known_branch(Value selector, size_t branch_count, int cases_left = 4) {
  const Instruction& source = *selector.def;
  if (source.op == Op::kCase && cases_left > 0) {
    const auto taken = known_branch(source.operands[0], source.regions.size(), cases_left - 1);
    if (!taken) return std::nullopt;
    return known_branch(source.regions[*taken]->returned()[selector.index], branch_count, cases_left - 1);
  }
  const Literal* literal = splat_of(selector);
  if (!literal) return std::nullopt;
  const int64_t number = selector.dtype() == DType::kBool ? !literal->bits() : literal->integer();
  return std::min(static_cast<size_t>(number), branch_count - 1);  // Any other number takes the last.
}

bool is_return(const Operation& op) {
  return op.name == "stablehlo.return" || op.name == "func.return" || op.name == "sdy.return";
}

bool is_channel_end(const Operation& op) { return op.name == "stablehlo.send" || op.name == "stablehlo.recv"; }

// Whether its regions, or the function that it calls, become computations of their own and not parts of a kernel.
bool runs_as_thunks(const Operation& op) {
  return op.name == "stablehlo.while" || op.name == "stablehlo.case" || op.name == "stablehlo.if" ||
         op.name == "sdy.manual_computation" || !callee_attribute(op).empty();
}

// The checks of a module group name a channel's ends long after the text is gone.
Location own_location(const Operation& op) {
  if (op.location || op.text_line == 0 || !is_channel_end(op) || op.integer("is_host_transfer", 0)) return op.location;
  return syntax::named_location(fmt::format("line {}", op.text_line), nullptr);
}

// The attributes of each of `count` arguments or results of `function`, null where it has none.
std::vector<const syntax::Dictionary*> attributes_of_each(const Operation& function, std::string_view name,
                                                          size_t count) {
  std::vector<const syntax::Dictionary*> dictionaries(count);
  const auto* list = syntax::get_if<syntax::List>(function.find(name));
  for (size_t i = 0; list && i < std::min(list->size(), dictionaries.size()); ++i) {
    dictionaries[i] = syntax::get_if<syntax::Dictionary>((*list)[i]);
  }
  return dictionaries;
}

// A program with GSPMD's shardings can only be planned whole.
DeviceGrid written_grid(const Operation* module) {
  if (!module) return {};
  const Operation& main = Functions(module->regions[0]).entry();
  for (const auto* attributes : attributes_of_each(main, "arg_attrs", main.regions[0].arguments.size())) {
    if (find(attributes, "mhlo.sharding")) return {};
  }
  return {module->integer("mhlo.num_replicas", 1), module->integer("mhlo.num_partitions", 1)};
}

Donation read_donation(const syntax::Dictionary* attributes) {
  if (const auto* result = syntax::get_if<int64_t>(find(attributes, "tf.aliasing_output"))) {
    return {true, saturated(*result)};
  }
  const auto* donor = syntax::get_if<int64_t>(find(attributes, "jax.buffer_donor"));
  return {.donated = donor && *donor};
}

class Importer {
 public:
  Importer(const syntax::Tree& tree, const Operation* module, DeviceGrid grid)
      : tree_(tree),
        module_(module),
        grid_(grid),
        functions_(module ? module->regions[0] : tree.top),
        placement_(module ? module->regions[0] : tree.top, grid) {}

  Module run() {
    const Operation& main = functions_.entry();
    Module module{.name = std::string(main.string("sym_name")), .grid = grid_};
    module.parameter_shardings = read_shardings(main, "arg_attrs", main.regions[0].arguments);
    module.entry = import_function(main, nullptr);
    if (module_) module.name = module_->string("sym_name", module.name);
    const auto attributes = attributes_of_each(main, "arg_attrs", main.regions[0].arguments.size());
    for (size_t i = 0; i < attributes.size(); ++i) {
      const syntax::Type& type = tree_.type_of(main.regions[0].arguments[i]);
      const syntax::Dictionary* own = type.array() ? attributes[i] : nullptr;
      module.donations.insert(module.donations.end(), type.shapes.size(), read_donation(own));
    }
    module.parameter_spaces = read_spaces(main, "arg_attrs", main.regions[0].arguments);
    module.result_spaces = read_spaces(main, "res_attrs", main.regions[0].operations.back().operands);
    module.result_shardings = read_shardings(main, "res_attrs", main.regions[0].operations.back().operands);
    module.mesh_axes = placement_.mesh_axes();
    return module;
  }

 private:
  std::vector<ShardingRequest> read_shardings(const Operation& function, std::string_view list,
                                              const std::vector<ValueId>& values) {
    const auto attributes = attributes_of_each(function, list, values.size());
    std::vector<ShardingRequest> requests;
    for (size_t i = 0; i < values.size() && grid_.partitions > 1; ++i) {
      for (const Shape& shape : tree_.type_of(values[i]).shapes) {
        requests.push_back(
            blaming(function, function.location, [&] { return placement_.request_at_edge(attributes[i], shape); }));
      }
    }
    return requests;
  }

  std::vector<MemorySpace> read_spaces(const Operation& function, std::string_view list,
                                       const std::vector<ValueId>& values) const {
    const auto attributes = attributes_of_each(function, list, values.size());
    std::vector<MemorySpace> spaces;
    for (size_t i = 0; i < values.size(); ++i) {
      check_row_major(attributes[i]);
      const auto* kind = syntax::get_if<std::string>(find(attributes[i], "mhlo.memory_kind"));
      spaces.insert(spaces.end(), tree_.type_of(values[i]).shapes.size(),
                    kind ? space_named(*kind) : MemorySpace::kDevice);
    }
    return spaces;
  }

  // Runs `step`, and has the errors that it throws name `op`.
  template <typename Step>
  static std::invoke_result_t<Step> blaming(const Operation& op, const Location& location, Step step) {
    try {
      return step();
    } catch (const PlacedError&) {
      throw;
    } catch (const Error& error) {
      throw PlacedError(error.code(), fmt::format("{}: {}", syntax::describe(op, location), error.what()));
    }
  }

  std::unique_ptr<Computation> import_function(const Operation& function, const Location& call) {
    return blaming(function, syntax::inlined_location(function.location, call), [&] {
      Computation nowhere;
      auto body = import_region(function.regions[0], Scope{nowhere, call}, {});
      body->name = function.string("sym_name");
      if (const auto* type = syntax::get_if<const syntax::Type*>(function.find("function_type"))) {
        rules::require_shapes(rules::shapes_of(body->returned()), shapes_of(**type), "returned value");
      }
      return body;
    });
  }

  std::unique_ptr<Computation> import_region(const syntax::Region& region, const Scope& outer, const Values& passed) {
    const NestingLevel level(depth_);
    require(!region.operations.empty() && is_return(region.operations.back()), "its body must end with a return");
    auto computation = std::make_unique<Computation>();
    Scope scope{*computation, outer.call};
    for (ValueId id : region.arguments) {
      const auto named = tree_.argument_locations.find(id);
      Builder builder(*computation, {named == tree_.argument_locations.end() ? nullptr : named->second});
      Values& parameters = scope.values[id];
      for (const Shape& shape : shapes_of(tree_.type_of(id))) parameters.push_back(builder.parameter(shape));
      count_uses(parameters.size());
    }
    bind_captures(region, outer, passed, scope);
    check_new_instructions(*computation, 0);
    for (const Operation& op : region.operations) {
      const Location location = syntax::inlined_location(own_location(op), scope.call);
      blaming(op, location, [&] {
        require(!is_return(op) || &op == &region.operations.back(), "it must be the last of its region");
        import_operation(op, location, scope);
      });
    }
    return computation;
  }

  static void bind_captures(const syntax::Region& region, const Scope& outer, const Values& passed, Scope& scope) {
    if (outer.values.empty()) return;
    std::unordered_map<Value, Value> inner;
    for (Value value : passed) inner[value] = Builder(scope.computation).parameter(value.shape());
    for (ValueId id : outer_uses({&region, 1}, outer)) {
      Values& bound = scope.values[id];
      for (Value value : outer[id]) {
        if (!inner.contains(value)) inner[value] = copy_constant(value, scope.computation);
        bound.push_back(inner[value]);
      }
    }
  }

  void import_operation(const Operation& op, const Location& location, Scope& scope) {
    const Handler handler = find_handler(op);
    if (kernel_owner_ && (is_channel_end(op) || is_collective(op.name))) {
      fail(Code::kFailedPrecondition, "channel is used in disallowed computation: a region of {}",
           syntax::describe(*kernel_owner_, kernel_owner_->location));
    }
    Site site{.op = op, .builder = Builder(scope.computation, {location}), .grid = grid_};
    for (ValueId id : op.operands) {
      count_uses(scope[id].size());
      site.operands.insert(site.operands.end(), scope[id].begin(), scope[id].end());
    }
    for (ValueId id : op.results) {
      const std::vector<Shape>& shapes = shapes_of(tree_.type_of(id));
      count_uses(shapes.size());
      site.shapes.insert(site.shapes.end(), shapes.begin(), shapes.end());
    }

    const size_t first_new = scope.computation.instructions.size();
    const Values results = place(handler, site, scope);
    check_new_instructions(scope.computation, first_new);
    rules::require_shapes(site.shapes, rules::shapes_of(results), "result");

    auto next = results.begin();
    for (ValueId id : op.results) {
      const auto count = std::ssize(tree_.type_of(id).shapes);
      scope.values[id].assign(next, next + count);
      next += count;
    }
  }

  using Handler = std::function<Values(Site&, const Scope&)>;

  // Runs the handler, and asks of its results the shardings that the operation has. Inside a kernel they mean nothing.
  Values place(const Handler& handler, Site& site, const Scope& scope) {
    if (kernel_owner_) return handler(site, scope);
    const Operation& op = site.op;
    const Overridden owner(kernel_owner_, runs_as_thunks(op) ? nullptr : &op);
    const bool is_constraint = op.name == "sdy.sharding_constraint" || op.name == "sdy.reshard";
    return placement_.constrain(handler(site, scope), op.find(is_constraint ? "sharding" : "sdy.sharding"),
                                site.builder);
  }

  Handler find_handler(const Operation& op) {
    if (op.understood) {
      if (op.name == "stablehlo.composite" && op.string("name", "") == "chlo.top_k") {
        return [](Site& site, const Scope&) { return top_k(site); };
      }
      if (op.name == "stablehlo.custom_call" && op.string("call_target_name") == "ApproxTopK") {
        return std::bind_front(&Importer::import_approximate_top_k, this);
      }
      if (op.name == "stablehlo.select_and_scatter") return std::bind_front(&Importer::import_select_and_scatter, this);
      if (!callee_attribute(op).empty()) return std::bind_front(&Importer::import_call, this);
      if (op.name == "sdy.manual_computation") return std::bind_front(&Importer::import_manual_computation, this);
      if (is_collective(op.name)) return std::bind_front(&Importer::import_collective, this);
      if (op.name == "stablehlo.map") return std::bind_front(&Importer::import_map, this);
      if (op.name == "stablehlo.get_tuple_element") return std::bind_front(&Importer::import_tuple_element, this);
      const auto own = is_return(op) ? Op::kReturn : op.name == "stablehlo.if" ? Op::kCase : op_named(op.name);
      if (own && own != Op::kParameter) return std::bind_front(&Importer::import_own, this, *own);
      if (const Expander expander = find_expander(op.name)) {
        return [expander](Site& site, const Scope&) { return expander(site); };
      }
    }
    fail(Code::kUnimplemented, "this operation is not supported");
  }

  // An operation that the graph has too.
  Values import_own(Op op, Site& site, const Scope& scope) {
    if (op == Op::kCase) {
      require(site.operands.size() == 1, "it takes one operand, not {}", site.operands.size());
      const DType selector = site.op.name == "stablehlo.if" ? DType::kBool : DType::kI32;
      rules::require_shape(site.operands[0].shape(), {selector}, "the selector");
    }
    if (op == Op::kWhile) rules::require_shapes(site.shapes, rules::shapes_of(site.operands), "result");
    Attributes attributes = read_attributes(op, site);
    if (auto* channel = std::get_if<ChannelAttrs>(&attributes)) {
      if (!channel->is_host_transfer && grid_.devices() > 1) {
        fail(Code::kUnimplemented, "a channel joins two programs of one device each, and this one has {}",
             grid_.devices());
      }
      channel->only_device = placement_.transferring_device(site.op);
    }
    const bool can_pass = op_class(op) == OpClass::kControl || op == Op::kFusion;
    const Values passed = passed_captures(site.op, scope, can_pass);
    site.operands.insert(site.operands.end(), passed.begin(), passed.end());
    Regions regions;
    for (const syntax::Region& region : site.op.regions) {
      regions.push_back(op == Op::kCase ? import_branch(site, region, scope, passed)
                                        : import_region(region, scope, passed));
    }
    return annotate(add_operation(site, op, std::move(attributes), std::move(regions)), site.op);
  }

  // A branch that is never taken need not be supported: an export for several platforms has one for each.
  std::unique_ptr<Computation> import_branch(const Site& site, const syntax::Region& branch, const Scope& scope,
                                             const Values& passed) {
    try {
      return import_region(branch, scope, passed);
    } catch (const Error& error) {
      const auto taken = known_branch(site.operands[0], site.op.regions.size());
      if (error.code() != Code::kUnimplemented || !taken || &site.op.regions[*taken] == &branch) throw;
      return import_region(site.op.regions[*taken], scope, passed);
    }
  }

  Values import_call(Site& site, const Scope& scope) {
    const Operation* callee = functions_.callee(site.op);
    require(callee, "there is no function @{}", site.op.string(callee_attribute(site.op)));
    Regions regions;
    regions.push_back(import_function(*callee, syntax::inlined_location(site.op.location, scope.call)));
    return annotate(add_operation(site, Op::kCall, {}, std::move(regions)), site.op);
  }

  Values import_manual_computation(Site& site, const Scope& scope) {
    return placement_.manual_computation(site, [&] { return import_own(Op::kCall, site, scope); });
  }

  Values import_collective(Site& site, const Scope& scope) {
    return collective(site, import_kernel_regions(site, scope));
  }

  Regions import_kernel_regions(const Site& site, const Scope& scope) {
    const Values passed = passed_captures(site.op, scope, false);
    Regions regions;
    for (const syntax::Region& region : site.op.regions) regions.push_back(import_region(region, scope, passed));
    return regions;
  }

  Values import_map(Site& site, const Scope& scope) {
    require(site.op.regions.size() == 1, "it takes one region");
    const Dims& dims = site.shape().dims;
    for (Value array : site.operands) rules::require_shape(array.shape(), {array.dtype(), dims}, "every operand");
    const Values passed = passed_captures(site.op, scope, true);
    const auto body = import_region(site.op.regions[0], scope, passed);
    for (Value scalar : passed) site.operands.push_back(site.builder.broadcast(scalar, dims, {}));
    return apply_elementwise(site.builder, *body, site.operands, dims);
  }

  Values import_select_and_scatter(Site& site, const Scope& scope) {
    return select_and_scatter(site, import_kernel_regions(site, scope));
  }

  Values import_approximate_top_k(Site& site, const Scope& scope) {
    const auto* names = syntax::get_if<syntax::List>(site.op.find("called_computations"));
    const Operation* comparator = names && names->size() == 1 ? functions_.named(names->front()) : nullptr;
    require(comparator, "it must call one function, its comparator");
    return approximate_top_k(site,
                             import_function(*comparator, syntax::inlined_location(site.op.location, scope.call)));
  }

  Values import_tuple_element(Site& site, const Scope&) const {
    require(site.op.operands.size() == 1, "it takes one operand");
    const std::vector<size_t>& sizes = tree_.type_of(site.op.operands[0]).member_sizes;
    const int64_t index = site.op.integer("index");
    require(index >= 0 && index < std::ssize(sizes), "its operand has no element {}", index);
    const size_t skipped = std::reduce(sizes.begin(), sizes.begin() + index);
    const auto first = site.operands.begin() + static_cast<int64_t>(skipped);
    return {first, first + static_cast<int64_t>(sizes[index])};
  }

  static Values annotate(Instruction& instruction, const Operation& op) {
    instruction.has_effects |= op.integer("pumice.has_effects", 0) != 0;
    return instruction.results();
  }

  static const std::vector<Shape>& shapes_of(const syntax::Type& type) {
    if (!type.unsupported.empty()) fail(Code::kUnimplemented, "{} is not supported", type.unsupported);
    return type.shapes;
  }

  // Checking at once lets all that follows trust these, and names the operation as it was written.
  void check_new_instructions(const Computation& computation, size_t first) {
    for (size_t i = first; i < computation.instructions.size(); ++i) {
      check_limit(++instruction_count_, kMaxInstructions, "instructions");
      check_instruction(*computation.instructions[i]);
    }
  }

  void count_uses(size_t count) { check_limit(use_count_ += count, kMaxValueUses, "operands and results"); }

  const syntax::Tree& tree_;
  const Operation* module_;  // Null where the functions stand bare.
  const DeviceGrid grid_;
  Functions functions_;
  Placement placement_;
  const Operation* kernel_owner_ = nullptr;  // Whose reducer, comparator or the like is being read.
  int depth_ = 0;
  int64_t instruction_count_ = 0, use_count_ = 0;
};

}  // namespace

bool is_supported(std::string_view name) { return op_named(name) || is_collective(name) || find_expander(name); }

Module import_module(const syntax::Tree& tree, std::optional<DeviceGrid> chosen) {
  const Operation* module = nullptr;
  // A writer may wrap a module in another.
  for (const syntax::Region* body = &tree.top;
       body->operations.size() == 1 && body->operations[0].name == "builtin.module"; body = &module->regions[0]) {
    module = &body->operations[0];
    require(module->regions.size() == 1, "a module must have one region");
  }
  const DeviceGrid grid = chosen ? *chosen : written_grid(module);
  require(grid.replicas > 0 && grid.partitions > 0, "a program needs a replica and a partition");
  check_limit(int64_t{saturated(grid.replicas)} * saturated(grid.partitions), kMaxDevices, "devices");
  return Importer(tree, module, grid).run();
}

}  // namespace pumice::importer
