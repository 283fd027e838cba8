// Decodes the types, attributes and locations of a bytecode file, each once and only when it is asked for.
#pragma once

#include "graph/bytecode/container.h"
#include "graph/syntax/tree.h"

namespace pumice::bytecode {

class Entries {
 public:
  Entries(const Container& container, syntax::Tree& tree);

  const syntax::Type* type(uint64_t index);
  const syntax::Attribute* attribute(uint64_t index);
  syntax::Location location(uint64_t index);

 private:
  template <typename T>
  using Cache = std::vector<std::optional<T>>;
  template <typename T, typename Decode>
  T cached(Cache<T>& cache, const std::vector<Entry>& table, uint64_t index, Decode decode);

  const syntax::Type* vhlo_type(Cursor cursor);
  const syntax::Type* builtin_type(Cursor cursor);
  const syntax::Type* tensor_type(Cursor& cursor);
  syntax::Types type_list(Cursor& cursor);

  syntax::Attribute vhlo_attribute(Cursor cursor);
  syntax::Attribute builtin_attribute(Cursor cursor);
  syntax::Attribute integer(Cursor& cursor);
  syntax::Attribute real(Cursor& cursor);
  syntax::Attribute tensor(Cursor& cursor);
  syntax::List list(Cursor& cursor);
  syntax::Dictionary dictionary(Cursor& cursor);
  const std::string& string_attribute(Cursor& cursor);
  std::string string(Cursor& cursor) const { return std::string(entry_at(container_.strings, cursor.number())); }

  syntax::Attribute sharding_text(Cursor cursor);
  std::string joined_texts(Cursor& cursor, std::string (*spell)(std::string_view) = nullptr);

  syntax::Location builtin_location(Cursor cursor);

  const Container& container_;
  syntax::Tree& tree_;
  Cache<const syntax::Type*> types_;
  Cache<const syntax::Attribute*> attributes_;
  Cache<syntax::Location> locations_;
  int depth_ = 0;
  int64_t shardy_characters_ = 0;  // Its limit also ends a cycle of entries.
};

}  // namespace pumice::bytecode
