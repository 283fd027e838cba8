#include "graph/text/attribute_parser.h"

#include <charconv>

#include "graph/limits.h"
#include "graph/text/dense.h"

namespace pumice::text {

using syntax::Attribute;
using syntax::Location;
using syntax::Type;

AttributeParser::AttributeParser(Scanner& scanner, syntax::Tree& tree) : scanner_(scanner), tree_(tree) {
  find_alias_definitions();
}

// The aliases of locations are defined after their uses, each at the start of a line.
void AttributeParser::find_alias_definitions() {
  const size_t start = scanner_.offset();
  for (size_t line : scanner_.line_starts()) {
    if (line < scanner_.offset()) continue;  // A blank line or a comment, already passed.
    scanner_.seek(line);
    if (!scanner_.at("#loc")) continue;
    const std::string_view name = scanner_.name('#');
    if (scanner_.accept("=")) alias_offsets_[name] = scanner_.offset();
  }
  scanner_.seek(start);
}

bool AttributeParser::accept_alias_definition() {
  const char sigil = scanner_.peek();
  if (sigil != '#' && sigil != '!') return false;
  const std::string_view name = scanner_.name(sigil);
  scanner_.expect("=");
  alias_offsets_[name] = scanner_.offset();
  attribute();
  return true;
}

template <typename T, typename Parse>
T AttributeParser::follow_alias(std::string_view name, Resolved<T>& resolved, Parse parse) {
  if (const auto known = resolved.find(name); known != resolved.end()) return known->second;
  const size_t here = scanner_.offset();
  scanner_.seek(alias_offsets_.at(name));
  T value = (this->*parse)();
  scanner_.seek(here);
  return resolved[name] = value;
}

void AttributeParser::skip_until(std::string_view close) {
  while (!scanner_.accept(close)) scanner_.skip_token();
}

const Type* AttributeParser::type() {
  const NestingLevel level(depth_);
  if (scanner_.peek() == '!') return dialect_type();
  if (scanner_.at("(")) {
    grouped_types();
    scanner_.expect("->");
    return tree_.tuple_type(grouped_types());
  }
  if (!scanner_.at_word()) scanner_.fail_expected("a type");
  const std::string_view name = scanner_.word();
  if (name == "tensor") return tensor_type();
  if (name == "tuple" || name == "complex") {
    syntax::Types members;
    scanner_.expect("<");
    scanner_.list_until(">", [&] { members.push_back(type()); });
    return name == "complex" && members.size() == 1 ? tree_.complex_type(*members[0]) : tree_.tuple_type(members);
  }
  if (scanner_.at("<")) scanner_.skip_group();
  return tree_.named_type(name.starts_with("si") ? name.substr(1) : name);
}

const Type* AttributeParser::tensor_type() {
  scanner_.expect("<");
  Dims dims;
  for (int64_t size = 0; scanner_.accept_dimension(size);) dims.push_back(size);
  const Type* tensor = tree_.tensor_type(std::move(dims), *type());
  if (!scanner_.accept(",")) {
    scanner_.expect(">");
    return tensor;
  }
  skip_until(">");
  return tensor->unsupported.empty() ? tree_.unsupported_type("a tensor with an encoding") : tensor;
}

const Type* AttributeParser::dialect_type() {
  const std::string_view name = scanner_.name('!');
  if (alias_offsets_.contains(name)) return follow_alias(name, types_, &AttributeParser::type);
  if (scanner_.at("<")) scanner_.skip_group();
  return name.starts_with("!quant.") ? tree_.unsupported_type("a quantized type") : tree_.named_type(name);
}

syntax::Types AttributeParser::type_list() {
  syntax::Types types;
  do types.push_back(type());
  while (scanner_.accept(","));
  return types;
}

syntax::Types AttributeParser::grouped_types() {
  if (!scanner_.accept("(")) return {type()};
  syntax::Types types;
  scanner_.list_until(")", [&] { types.push_back(type()); });
  return types;
}

const Attribute* AttributeParser::attribute() {
  const NestingLevel level(depth_);
  if (scanner_.peek() != '#') return tree_.attribute(plain_attribute());
  const std::string_view name = scanner_.name('#');
  if (alias_offsets_.contains(name)) return follow_alias(name, attributes_, &AttributeParser::attribute);
  return tree_.attribute(dialect_attribute(name));
}

Attribute AttributeParser::plain_attribute() {
  if (scanner_.at_number()) return number();
  if (scanner_.accept("[")) return list_until("]");
  switch (scanner_.peek()) {
    case '"': return scanner_.string();
    case '@': return scanner_.symbol();
    case '{': return dictionary();
    case '(':
    case '!': return type();
    default: return keyword_attribute();
  }
}

Attribute AttributeParser::keyword_attribute() {
  if (!scanner_.at_word()) scanner_.fail_expected("an attribute");
  if (scanner_.at("true") || scanner_.at("false")) return int64_t{scanner_.word() == "true"};
  if (scanner_.accept("dense")) return dense();
  if (scanner_.accept("array")) {
    scanner_.expect("<");
    scanner_.word();
    scanner_.accept(":");
    return list_until(">");
  }
  if (scanner_.accept("loc")) {
    scanner_.skip_group();
    return {};
  }
  const Type* named = type();
  if (!scanner_.accept(":")) return named;
  type();  // Of a kind of constant that is not read, such as sparse<...>.
  return {};
}

Attribute AttributeParser::dialect_attribute(std::string_view name) {
  if (!scanner_.at("<")) return {};
  if (name.starts_with("#sdy")) return shardy_text(name);
  if (name == "#stablehlo.conv" && scanner_.accept("<")) return convolution_layouts(">");
  if (name == "#stablehlo.dot" || name == "#stablehlo.dot_algorithm" || name == "#stablehlo.gather" ||
      name == "#stablehlo.scatter" || name == "#stablehlo.channel_handle") {
    return dictionary("<", ">");
  }
  if (name != "#stablehlo" && name != "#chlo") {
    scanner_.skip_group();
    return {};
  }
  // An enumerator: #stablehlo<precision HIGH>.
  scanner_.expect("<");
  scanner_.word();
  Attribute enumerator = scanner_.at_word() ? std::string(scanner_.word()) : Attribute();
  skip_until(">");
  return enumerator;
}

Attribute AttributeParser::shardy_text(std::string_view name) {
  return fmt::format("{}{}", name, scanner_.skip_group());
}

Attribute AttributeParser::number() {
  const size_t start = scanner_.offset();
  const std::string_view text = scanner_.number();
  const Shape* shape = scanner_.accept(":") ? type()->array() : nullptr;
  if (shape && is_float(shape->dtype)) {
    const size_t end = scanner_.offset();
    scanner_.seek(start);
    syntax::Tensor scalar = parse_dense(scanner_, {shape->dtype});
    scanner_.seek(end);
    return scalar;
  }
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? value : Attribute();
}

// The type follows the elements, and is needed to read them.
Attribute AttributeParser::dense() {
  const size_t elements = scanner_.offset();
  scanner_.skip_group();
  scanner_.expect(":");
  const Shape* shape = type()->array();
  if (!shape || shape->dtype == DType::kToken) return {};
  const size_t end = scanner_.offset();
  scanner_.seek(elements);
  scanner_.expect("<");
  syntax::Tensor tensor = parse_dense(scanner_, *shape);
  scanner_.expect(">");
  scanner_.seek(end);
  return tensor;
}

Attribute AttributeParser::list_until(std::string_view close) {
  syntax::List items;
  scanner_.list_until(close, [&] { items.push_back(attribute()); });
  return items;
}

syntax::Dictionary AttributeParser::dictionary(std::string_view open, std::string_view close) {
  syntax::Dictionary items;
  scanner_.expect(open);
  while (!scanner_.accept(close)) {
    const std::string name = scanner_.peek() == '"' ? scanner_.string() : std::string(scanner_.word());
    const Attribute* value = scanner_.accept("=") ? attribute() : tree_.attribute(int64_t{1});
    if (!items.emplace(name, value).second) scanner_.fail_here(fmt::format("the attribute {} is given twice", name));
    if (!scanner_.at(close)) scanner_.expect(",");  // StableHLO's structs may end with a comma.
  }
  return items;
}

Location AttributeParser::optional_location() {
  if (!scanner_.accept("loc")) return nullptr;
  scanner_.expect("(");
  Location result = location();
  skip_until(")");
  return result;
}

// Reads as far as it needs to. The caller skips the rest: columns, ranges and outer frames.
Location AttributeParser::location() {
  const NestingLevel level(depth_);
  if (scanner_.peek() == '#') {
    const std::string_view name = scanner_.name('#');
    // An excerpt of a program may lack the definitions.
    return alias_offsets_.contains(name) ? follow_alias(name, locations_, &AttributeParser::optional_location)
                                         : nullptr;
  }
  if (scanner_.accept("callsite")) {
    scanner_.expect("(");
    const Location callee = location();
    skip_until("at");
    const Location caller = callee && !callee->file.empty() ? nullptr : location();
    skip_until(")");
    return syntax::call_site_location(callee, caller);
  }
  if (scanner_.accept("fused")) {
    skip_until("[");
    Location first = location();
    skip_until("]");
    return first;
  }
  if (scanner_.peek() != '"') return nullptr;
  const std::string name = scanner_.string();
  if (scanner_.accept(":")) return syntax::file_location(name, scanner_.integer());
  if (!scanner_.accept("(")) return syntax::named_location(name, nullptr);
  const Location child = location();
  skip_until(")");
  return syntax::named_location(name, child);
}

}  // namespace pumice::text
