#include "graph/printer.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "graph/syntax/enumerators.h"
#include "graph/text/dense.h"
#include "graph/text/print_attributes.h"

namespace pumice {
namespace {

using text::comma_separated;
using text::print_string;

std::string types_of(std::span<const Value> values) {
  return comma_separated(values, [](Value value) { return to_string(value.shape()); });
}

std::string result_types(const Values& results) {
  return results.size() == 1 ? types_of(results) : fmt::format("({})", types_of(results));
}

std::string signature(std::span<const Value> operands, const Instruction& instruction) {
  return fmt::format("({}) -> {}", types_of(operands), result_types(instruction.results()));
}

std::string symbol(std::string_view name) {
  constexpr std::string_view kPlain = "0123456789.ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
  const bool is_plain = !name.empty() && name[0] >= 'A' && name.find_first_not_of(kPlain) == std::string_view::npos;
  return fmt::format("@{}", is_plain ? std::string(name) : print_string(name));
}

// What StableHLO has no attribute for, after any `others`. Starts with a blank unless it is empty.
std::string annotations(const Instruction& instruction, std::vector<std::string> others = {}) {
  if (instruction.has_effects) others.emplace_back("pumice.has_effects = true");
  if (const auto* loop = std::get_if<WhileAttrs>(&instruction.attributes); loop && loop->trip_count) {
    others.push_back(fmt::format("pumice.trip_count = {} : i64", *loop->trip_count));
  }
  return others.empty() ? "" : fmt::format(" {{{}}}", comma_separated(others, std::identity()));
}

std::string memory_kind(MemorySpace space) { return "mhlo.memory_kind = " + print_string(space_name(space)); }

std::vector<std::string> parameter_attributes(const Module& module, size_t number) {
  std::vector<std::string> attributes;
  const Donation donation = number < module.donations.size() ? module.donations[number] : Donation();
  if (donation.result) {
    attributes.push_back(fmt::format("tf.aliasing_output = {} : i32", *donation.result));
  } else if (donation.donated) {
    attributes.emplace_back("jax.buffer_donor = true");
  }
  if (const MemorySpace space = space_at(module.parameter_spaces, number); is_host(space)) {
    attributes.push_back(memory_kind(space));
  }
  return attributes;
}

std::string function_results(const Values& results, std::span<const MemorySpace> spaces) {
  if (std::ranges::none_of(spaces, is_host)) return result_types(results);
  return fmt::format("({})", comma_separated(iota_dims(std::ssize(results)), [&](int64_t k) {
                       return fmt::format("{} {{{}}}", to_string(results[k].shape()), memory_kind(space_at(spaces, k)));
                     }));
}

// How many of an instruction's operands StableHLO lists. The rest are captured by its regions.
size_t listed_operands(const Instruction& instruction) {
  const size_t listed = instruction.op == Op::kWhile ? instruction.shapes.size() : 1;
  const bool captures = instruction.op == Op::kWhile || instruction.op == Op::kCase;
  return captures ? std::min(listed, instruction.operands.size()) : instruction.operands.size();
}

class Printer {
 public:
  std::string print(const Module& module) {
    text_ = fmt::format("module {}{{\n", module.name.empty() ? "" : symbol(module.name) + " ");
    print_function("public @main", *module.entry, module, "");
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto& [name, call] = pending_.front();
      const SourceLocation* location = call->origin.location.get();
      print_function("private " + name, *call->regions[0], {}, location ? location->scope : "");
    }
    return text_ + "}\n";
  }

 private:
  // `module` tells how its parameters and results are passed, and is empty for all but the entry.
  void print_function(const std::string& name, const Computation& body, const Module& module,
                      std::string_view call_scope) {
    next_value_ = next_argument_ = 0;
    call_scope_ = call_scope;
    const std::string parameters = comma_separated(body.parameters(), [&](Value parameter) {
      const std::string attributes = annotations(*parameter.def, parameter_attributes(module, next_argument_));
      return declare(parameter) + attributes;
    });
    text_ += fmt::format("  func.func {}({}) -> {} {{\n", name, parameters,
                         function_results(body.returned(), module.result_spaces));
    print_body(body, "return", "    ");
    text_ += "  }\n";
  }

  void print_body(const Computation& body, std::string_view return_name, const std::string& indent) {
    for (const auto& instruction : body.instructions) {
      if (instruction->op == Op::kParameter) continue;
      text_ += indent;
      if (instruction->op != Op::kReturn) {
        print_instruction(*instruction, indent);
        text_ += location_of(*instruction);
      } else if (const Values& results = instruction->operands; results.empty()) {
        text_ += return_name;
      } else {
        text_ += fmt::format("{} {} : {}", return_name, names_of(results), types_of(results));
      }
      text_ += '\n';
    }
  }

  void print_instruction(const Instruction& instruction, const std::string& indent) {
    if (const size_t count = instruction.shapes.size(); count > 0) {
      const std::string name = fmt::format("%{}", next_value_++);
      for (int k = 0; k < count; ++k) names_[instruction.result(k)] = count == 1 ? name : fmt::format("{}#{}", name, k);
      text_ += count == 1 ? name + " = " : fmt::format("{}:{} = ", name, count);
    }
    if (const std::optional<std::string> pretty = pretty_form(instruction)) {
      text_ += *pretty;
    } else {
      print_generic(instruction, indent);
    }
  }

  std::optional<std::string> pretty_form(const Instruction& instruction) {
    const std::string_view name = op_info(instruction.op).name;
    const Values& operands = instruction.operands;
    const std::string extra = annotations(instruction);
    switch (instruction.op) {
      case Op::kConstant: {
        const Shape& shape = instruction.shape();
        if (shape.dtype == DType::kToken) return fmt::format("stablehlo.create_token{} : {}", extra, to_string(shape));
        return fmt::format("{}{} dense<{}> : {}", name, extra, text::print_dense(instruction.as<Literal>(), shape),
                           to_string(shape));
      }
      case Op::kCompare: {
        const auto& compare = instruction.as<CompareAttrs>();
        return fmt::format("{} {}, {}{}{} : {}", name, syntax::kDirectionNames[static_cast<size_t>(compare.direction)],
                           names_of(operands), compare.total_order ? ", TOTALORDER" : "", extra,
                           signature(operands, instruction));
      }
      case Op::kCall:
        return fmt::format("{} {}({}){} : {}", name, name_callee(instruction), names_of(operands), extra,
                           signature(operands, instruction));
      default: break;
    }
    if (!is_elementwise(instruction.op) || instruction.op == Op::kReducePrecision) return std::nullopt;
    const bool has_one_type = instruction.op != Op::kSelect && instruction.op != Op::kBitcastConvert &&
                              std::ranges::all_of(operands, [&](Value v) { return v.shape() == instruction.shape(); });
    return fmt::format("{} {}{} : {}", name, names_of(operands), extra,
                       has_one_type ? to_string(instruction.shape()) : signature(operands, instruction));
  }

  void print_generic(const Instruction& instruction, const std::string& indent) {
    const std::span<const Value> operands = instruction.operands;
    const auto listed = operands.first(listed_operands(instruction));
    const bool is_if = instruction.op == Op::kCase && operands[0].dtype() == DType::kBool;
    text_ += fmt::format("\"{}\"({})", is_if ? "stablehlo.if" : op_info(instruction.op).name, names_of(listed));
    if (const std::string properties = text::print_properties(instruction); !properties.empty()) {
      text_ += fmt::format(" <{{{}}}>", properties);
    }
    for (const auto& region : instruction.regions) {
      text_ += region == instruction.regions.front() ? " ({\n" : ", {\n";
      print_region(*region, operands.subspan(listed.size()), indent);
      text_ += indent + (region == instruction.regions.back() ? "})" : "}");
    }
    text_ += fmt::format("{} : {}", annotations(instruction), signature(listed, instruction));
  }

  // Its last parameters stand for `captured`, and go by their names.
  void print_region(const Computation& region, std::span<const Value> captured, const std::string& indent) {
    Values parameters = region.parameters();
    for (size_t left = captured.size(); left > 0 && !parameters.empty(); parameters.pop_back()) {
      names_[parameters.back()] = name_of(captured[--left]);
    }
    if (!parameters.empty()) {
      text_ += fmt::format("{}^bb0({}):\n", indent, comma_separated(parameters, [&](Value p) { return declare(p); }));
    }
    print_body(region, "stablehlo.return", indent + "  ");
  }

  std::string declare(Value parameter) {
    const std::string& name = names_[parameter] = fmt::format("%arg{}", next_argument_++);
    return fmt::format("{}: {}", name, to_string(parameter.shape()));
  }

  // Each call has its own copy of the function, so each needs its own name.
  const std::string& name_callee(const Instruction& call) {
    const std::string& wanted = call.regions[0]->name;
    std::string name = wanted.empty() ? "function" : wanted;
    for (int& uses = function_names_[name]; uses++ > 0;) {
      const std::string numbered = fmt::format("{}_{}", name, uses - 1);
      if (!function_names_.try_emplace(numbered, 1).second) continue;
      name = numbered;
      break;
    }
    return pending_.emplace_back(symbol(name), &call).first;
  }

  // Reading puts the scope of a call before those of its function, so it is left out here.
  std::string location_of(const Instruction& instruction) const {
    const SourceLocation* location = instruction.origin.location.get();
    if (!location) return "";
    std::string_view scope = location->scope;
    if (!call_scope_.empty() && scope.starts_with(call_scope_)) {
      scope.remove_prefix(std::min(scope.size(), call_scope_.size() + 1));
    }
    if (location->file.empty()) return scope.empty() ? "" : fmt::format(" loc({})", print_string(scope));
    const std::string place = fmt::format("{}:{}:0", print_string(location->file), location->line);
    return scope.empty() ? fmt::format(" loc({})", place) : fmt::format(" loc({}({}))", print_string(scope), place);
  }

  // A dump of a broken graph is still of use.
  std::string name_of(Value value) const { return names_.contains(value) ? names_.at(value) : "%undefined"; }

  std::string names_of(std::span<const Value> values) const {
    return comma_separated(values, [&](Value value) { return name_of(value); });
  }

  std::string text_;
  std::unordered_map<Value, std::string> names_;
  std::unordered_map<std::string, int> function_names_{{"main", 1}};
  std::deque<std::pair<std::string, const Instruction*>> pending_;  // Calls whose functions are yet to be printed.
  std::string_view call_scope_;
  size_t next_value_ = 0, next_argument_ = 0;
};

}  // namespace

std::string print_module(const Module& module) { return Printer().print(module); }

}  // namespace pumice
