// The forms that operations have of their own.

#include "graph/text/parser.h"

namespace pumice::text {
namespace {

using syntax::Attribute;
using syntax::Types;

struct Keyword {
  std::string_view op, keyword, attribute;
};

// In "stablehlo.transpose %0, dims = [1, 0]", `dims` stands for the attribute `permutation`.
constexpr Keyword kKeywords[] = {
    {"chlo.top_k", "is_stable", "is_stable"},
    {"chlo.top_k", "k", "k"},
    {"sdy.propagation_barrier", "allowed_direction", "allowed_direction"},
    {"sdy.sharding_group", "group_id", "group_id"},
    {"stablehlo.broadcast", "sizes", "broadcast_sizes"},
    {"stablehlo.broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.cholesky", "lower", "lower"},
    {"stablehlo.concatenate", "dim", "dimension"},
    {"stablehlo.dot", "precision", "precision_config"},
    {"stablehlo.dot_general", "precision", "precision_config"},
    {"stablehlo.dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.dynamic_iota", "dim", "iota_dimension"},
    {"stablehlo.dynamic_slice", "sizes", "slice_sizes"},
    {"stablehlo.einsum", "config", "einsum_config"},
    {"stablehlo.fft", "length", "fft_length"},
    {"stablehlo.fft", "type", "fft_type"},
    {"stablehlo.get_dimension_size", "dim", "dimension"},
    {"stablehlo.iota", "dim", "iota_dimension"},
    {"stablehlo.pad", "high", "edge_padding_high"},
    {"stablehlo.pad", "interior", "interior_padding"},
    {"stablehlo.pad", "low", "edge_padding_low"},
    {"stablehlo.reverse", "dims", "dimensions"},
    {"stablehlo.rng", "distribution", "rng_distribution"},
    {"stablehlo.rng_bit_generator", "algorithm", "rng_algorithm"},
    {"stablehlo.set_dimension_size", "dim", "dimension"},
    {"stablehlo.transpose", "dims", "permutation"},
    {"stablehlo.unary_einsum", "config", "einsum_config"},
};

// Within a function or at the top, the dialect may be left out.
std::string full_name(std::string_view name) {
  if (name.find('.') != std::string_view::npos) return std::string(name);
  return fmt::format("{}.{}", name == "module" ? "builtin" : "func", name);
}

}  // namespace

Types Parser::pretty_form(Operation& op) {
  static constexpr std::pair<std::string_view, Types (Parser::*)(Operation&)> kForms[] = {
      {"builtin.module", &Parser::module_form},
      {"chlo.constant", &Parser::constant_form},
      {"func.call", &Parser::call_form},
      {"func.func", &Parser::function_form},
      {"func.return", &Parser::return_form},
      {"sdy.manual_computation", &Parser::manual_computation_form},
      {"sdy.mesh", &Parser::mesh_form},
      {"sdy.reshard", &Parser::sharding_form},
      {"sdy.return", &Parser::return_form},
      {"sdy.sharding_constraint", &Parser::sharding_form},
      {"stablehlo.composite", &Parser::composite_form},
      {"stablehlo.constant", &Parser::constant_form},
      {"stablehlo.convolution", &Parser::convolution_form},
      {"stablehlo.custom_call", &Parser::call_form},
      {"stablehlo.dynamic_conv", &Parser::convolution_form},
      {"stablehlo.get_tuple_element", &Parser::tuple_element_form},
      {"stablehlo.reduce", &Parser::reduce_form},
      {"stablehlo.return", &Parser::return_form},
      {"stablehlo.slice", &Parser::slice_form},
      {"stablehlo.while", &Parser::while_form},
  };
  const size_t start = scanner_.offset();
  const std::string_view written = scanner_.word();
  op.name = full_name(written);
  for (const auto& [name, form] : kForms) {
    if (name == op.name) return (this->*form)(op);
  }
  if (op.name != written) {
    scanner_.seek(start);
    scanner_.fail_expected("an operation");
  }
  return is_supported_(op.name) ? common_form(op) : unknown_form(op);
}

// The importer can name the user's line, a caller's if need be. So reading goes on if the operation ends as most do:
// with a colon, types and a location.
Types Parser::unknown_form(Operation& op) {
  op.understood = false;
  try {
    while (!scanner_.at(":") && !scanner_.at("loc")) scanner_.skip_token();
    scanner_.expect(":");
    Types types = scanner_.at("(") ? attributes_.grouped_types() : Types{attributes_.type_list().back()};
    if (scanner_.accept("->")) types = attributes_.grouped_types();
    if (!scanner_.at("loc")) scanner_.fail_expected("a location");
    return types;
  } catch (const Error&) {
    fail(Code::kUnimplemented, "{}: this operation is not supported", syntax::describe(op, nullptr));
  }
}

// Operands and "keyword = value" items, perhaps in parentheses; attributes; types.
Types Parser::common_form(Operation& op) {
  optional_attributes(op);
  const bool is_grouped = scanner_.accept("(");
  items(op);
  if (is_grouped) scanner_.expect(")");
  if (is_grouped && op.operands.empty() && !scanner_.at(":")) return {};  // "stablehlo.optimization_barrier()"
  return common_ending(op);
}

Types Parser::common_ending(Operation& op) {
  optional_attributes(op);
  const size_t colon = scanner_.offset();
  scanner_.expect(":");
  const size_t start = scanner_.offset();
  if (scanner_.at("(")) {
    scanner_.seek(colon);
    return signature(op);
  }
  Types types = attributes_.type_list();
  if (scanner_.accept("->")) {
    check_operand_types(op, types, start);
    return attributes_.grouped_types();
  }
  if (op.name == "sdy.sharding_group") return {};
  if (op.name == "stablehlo.optimization_barrier") return types;
  return {types.back()};
}

void Parser::items(Operation& op) {
  while (scanner_.peek() == '%' || scanner_.at_word()) {
    if (scanner_.peek() == '%') {
      op.operands.push_back(use());
    } else if (op.name == "stablehlo.compare") {
      set(op, op.operands.empty() ? "comparison_direction" : "compare_type", std::string(scanner_.word()));
    } else {
      keyword_item(op);
    }
    if (!scanner_.accept(",") && !op.name.starts_with("sdy.")) return;
  }
}

void Parser::keyword_item(Operation& op) {
  const size_t start = scanner_.offset();
  const std::string_view keyword = scanner_.word();
  scanner_.expect("=");
  for (const Keyword& known : kKeywords) {
    if (known.op == op.name && known.keyword == keyword) return set(op, std::string(known.attribute), bare_value());
  }
  if (op.name == "stablehlo.dot_general" && (keyword == "batching_dims" || keyword == "contracting_dims")) {
    const std::string_view kind = keyword.substr(0, keyword.find('_'));
    set(op, fmt::format("lhs_{}_dimensions", kind), bare_value());
    scanner_.expect("x");
    return set(op, fmt::format("rhs_{}_dimensions", kind), bare_value());
  }
  if (op.name == "stablehlo.dot_general" && keyword == "algorithm") {
    return set(op, "algorithm", attributes_.dictionary("<", ">"));
  }
  if (op.name == "stablehlo.reduce_precision" && keyword == "format") {  // "e5m2"
    for (const auto& [letter, attribute] : {std::pair{'e', "exponent_bits"}, std::pair{'m', "mantissa_bits"}}) {
      if (scanner_.peek() != letter) scanner_.fail_expected("a format such as e5m2");
      scanner_.seek(scanner_.offset() + 1);
      set(op, attribute, scanner_.integer());
    }
    return;
  }
  scanner_.seek(start);
  scanner_.fail_here(fmt::format("{} takes no {}", op.name, keyword));
}

// A string, an integer, a word or a list of those two, with no type after it.
Attribute Parser::bare_value() {
  if (scanner_.peek() == '"') return scanner_.string();
  const auto single = [&]() -> Attribute {
    if (!scanner_.at_word()) return scanner_.integer();
    const std::string_view word = scanner_.word();
    return word == "true" || word == "false" ? Attribute(int64_t{word == "true"}) : std::string(word);
  };
  if (!scanner_.accept("[")) return single();
  syntax::List list;
  scanner_.list_until("]", [&] { list.push_back(tree_.attribute(single())); });
  return list;
}

Types Parser::module_form(Operation& op) {
  if (scanner_.peek() == '@') set(op, "sym_name", scanner_.symbol());
  if (scanner_.accept("attributes")) optional_attributes(op);
  op.regions.push_back(region());
  return {};
}

Types Parser::function_form(Operation& op) {
  if (scanner_.at_word()) set(op, "sym_visibility", std::string(scanner_.word()));
  set(op, "sym_name", scanner_.symbol());
  Arguments arguments;
  append_arguments(arguments);
  syntax::List argument_attributes;
  for (Argument& argument : arguments) argument_attributes.push_back(tree_.attribute(std::move(argument.attributes)));
  set(op, "arg_attrs", std::move(argument_attributes));

  Types results;
  syntax::List result_attributes;
  if (scanner_.accept("->")) {
    if (scanner_.accept("(")) {
      scanner_.list_until(")", [&] {
        results.push_back(attributes_.type());
        result_attributes.push_back(
            tree_.attribute(scanner_.at("{") ? attributes_.dictionary() : syntax::Dictionary()));
      });
    } else {
      results.push_back(attributes_.type());
    }
  }
  set(op, "res_attrs", std::move(result_attributes));
  set(op, "function_type", tree_.tuple_type(results));
  if (scanner_.accept("attributes")) optional_attributes(op);
  op.regions.push_back(region(std::move(arguments)));
  return {};
}

Types Parser::return_form(Operation& op) {
  optional_attributes(op);
  if (scanner_.peek() != '%') return {};
  items(op);
  optional_attributes(op);
  scanner_.expect(":");
  const size_t start = scanner_.offset();
  check_operand_types(op, attributes_.type_list(), start);
  return {};
}

Types Parser::call_form(Operation& op) {
  set(op, op.name == "func.call" ? "callee" : "call_target_name", scanner_.symbol());
  operand_group(op);
  return common_ending(op);
}

Types Parser::composite_form(Operation& op) {
  set(op, "name", scanner_.string());
  items(op);
  generic_regions(op);
  return common_ending(op);
}

Types Parser::constant_form(Operation& op) {
  op.name = "stablehlo.constant";
  if (scanner_.at("(")) {  // The form for a result whose type is not that of the value.
    operand_group(op);
    return common_ending(op);
  }
  optional_attributes(op);
  const size_t start = scanner_.offset();
  const Attribute* value = op.properties["value"] = attributes_.attribute();
  if (const auto* tensor = syntax::get_if<syntax::Tensor>(value)) return {tree_.array_type(tensor->shape)};
  scanner_.seek(start);
  while (!scanner_.accept(":")) scanner_.skip_token();
  return {attributes_.type()};
}

// "%0 [0:4:2, 1:3]"
Types Parser::slice_form(Operation& op) {
  op.operands.push_back(use());
  syntax::List starts, limits, strides;
  scanner_.expect("[");
  scanner_.list_until("]", [&] {
    starts.push_back(tree_.attribute(scanner_.integer()));
    scanner_.expect(":");
    limits.push_back(tree_.attribute(scanner_.integer()));
    strides.push_back(tree_.attribute(scanner_.accept(":") ? scanner_.integer() : 1));
  });
  set(op, "start_indices", std::move(starts));
  set(op, "limit_indices", std::move(limits));
  set(op, "strides", std::move(strides));
  return common_ending(op);
}

Types Parser::tuple_element_form(Operation& op) {
  op.operands.push_back(use());
  scanner_.expect("[");
  set(op, "index", scanner_.integer());
  scanner_.expect("]");
  return common_ending(op);
}

// "(%a init: %x), (%b init: %y) [applies OP] across dimensions = [0] : TYPES [reducer(%a0, %a1) (%b0, %b1) {...}]"
Types Parser::reduce_form(Operation& op) {
  std::vector<syntax::ValueId> initial_values;
  do {
    scanner_.expect("(");
    op.operands.push_back(use());
    scanner_.expect("init");
    scanner_.expect(":");
    initial_values.push_back(use());
    scanner_.expect(")");
  } while (scanner_.accept(","));
  op.operands.insert(op.operands.end(), initial_values.begin(), initial_values.end());
  if (scanner_.accept("applies")) op.regions.push_back(applied_combiner(op, scanner_.word()));
  for (const char* token : {"across", "dimensions", "="}) scanner_.expect(token);
  set(op, "dimensions", bare_value());
  Types results = common_ending(op);
  if (!op.regions.empty()) return results;

  scanner_.expect("reducer");
  Arguments pairs;
  while (scanner_.at("(")) append_arguments(pairs);
  Arguments arguments;
  for (size_t side : {0, 1}) {
    for (size_t i = side; i < pairs.size(); i += 2) arguments.push_back(pairs[i]);
  }
  op.regions.push_back(region(std::move(arguments)));
  return results;
}

syntax::Region Parser::applied_combiner(const Operation& reduce, std::string_view name) {
  const syntax::Type* scalar = &tree_.type_of(reduce.operands.back());
  syntax::Region combiner{.arguments = {tree_.add_value(scalar), tree_.add_value(scalar)}};
  const syntax::ValueId combined = tree_.add_value(scalar);
  combiner.operations.push_back({.name = std::string(name),
                                 .operands = combiner.arguments,
                                 .results = {combined},
                                 .text_line = reduce.text_line,
                                 .text_column = reduce.text_column});
  combiner.operations.push_back({.name = "stablehlo.return", .operands = {combined}});
  return combiner;
}

// "(%i = %start) : TYPES cond {...} do {...}"
Types Parser::while_form(Operation& op) {
  Arguments state;
  scanner_.expect("(");
  scanner_.list_until(")", [&] {
    const std::string_view name = scanner_.name('%');
    scanner_.expect("=");
    state.push_back({name, &tree_.type_of(op.operands.emplace_back(use()))});
  });
  const bool has_types = scanner_.accept(":");
  const size_t start = scanner_.offset();
  Types types = has_types ? attributes_.type_list() : Types();
  check_operand_types(op, types, start);
  if (scanner_.accept("attributes")) optional_attributes(op);
  for (const char* keyword : {"cond", "do"}) {
    scanner_.expect(keyword);
    op.regions.push_back(region(state));
  }
  return types;
}

Types Parser::mesh_form(Operation& op) {
  set(op, "sym_name", scanner_.symbol());
  scanner_.expect("=");
  set(op, "mesh", attributes_.shardy_text("#sdy.mesh"));
  optional_attributes(op);
  return {};
}

Types Parser::sharding_form(Operation& op) {
  op.operands.push_back(use());
  set(op, "sharding", attributes_.shardy_text("#sdy.sharding"));
  return common_ending(op);
}

// "(%a) in_shardings=[...] out_shardings=[...] manual_axes={...} (%shard: t) {...} : TYPES"
Types Parser::manual_computation_form(Operation& op) {
  operand_group(op);
  while (!scanner_.at("(")) {
    const std::string name(scanner_.word());
    scanner_.expect("=");
    const std::string_view group = scanner_.skip_group();
    set(op, name, name == "manual_axes" ? std::string(group) : fmt::format("#sdy.sharding_per_value<{}>", group));
  }
  Arguments shards;
  append_arguments(shards);
  op.regions.push_back(region(std::move(shards)));
  return common_ending(op);
}

}  // namespace pumice::text
