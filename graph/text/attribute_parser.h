// Reads types, attributes and locations, and follows their aliases.
#pragma once

#include <unordered_map>

#include "graph/syntax/tree.h"
#include "graph/text/scanner.h"

namespace pumice::text {

class AttributeParser {
 public:
  AttributeParser(Scanner& scanner, syntax::Tree& tree);

  const syntax::Type* type();
  syntax::Types type_list();      // "a, b"
  syntax::Types grouped_types();  // "(a, b)", "()" or "a"

  const syntax::Attribute* attribute();
  syntax::Dictionary dictionary(std::string_view open = "{", std::string_view close = "}");
  syntax::Attribute shardy_text(std::string_view name);            // Takes what follows a name such as "#sdy.sharding".
  syntax::Dictionary convolution_layouts(std::string_view close);  // "[b, 0, f]x[0, i, o]->[b, 0, f]"

  syntax::Location optional_location();  // "loc(...)"

  bool accept_alias_definition();

 private:
  template <typename T>
  using Resolved = std::unordered_map<std::string_view, T>;
  template <typename T, typename Parse>
  T follow_alias(std::string_view name, Resolved<T>& resolved, Parse parse);
  void find_alias_definitions();

  const syntax::Type* tensor_type();
  const syntax::Type* dialect_type();
  syntax::Attribute plain_attribute();
  syntax::Attribute dialect_attribute(std::string_view name);
  syntax::Attribute keyword_attribute();
  syntax::Attribute number();
  syntax::Attribute dense();
  syntax::Attribute list_until(std::string_view close);
  syntax::Location location();
  void skip_until(std::string_view close);

  Scanner& scanner_;
  syntax::Tree& tree_;
  Resolved<size_t> alias_offsets_;
  Resolved<const syntax::Type*> types_;
  Resolved<const syntax::Attribute*> attributes_;
  Resolved<syntax::Location> locations_;
  int depth_ = 0;  // Its limit also ends a cycle of aliases.
};

}  // namespace pumice::text
