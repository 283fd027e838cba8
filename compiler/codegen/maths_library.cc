#include "compiler/codegen/maths_library.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/codegen/registers.h"
#include "shaders/files.h"

namespace pumice {
namespace {

// Every word of every kernel is looked up, so a view must do as a key.
struct WordHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};
using Definitions = std::unordered_map<std::string, std::string, WordHash, std::equal_to<>>;

constexpr std::string_view kGenericSuffix = "_T";
constexpr std::string_view kUnsignedSuffix = "_UNSIGNED";

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// Each word is a view into `text`.
template <typename Visit>
void for_each_word(std::string_view text, Visit visit) {
  for (size_t start = 0; start < text.size();) {
    size_t end = start;
    while (end < text.size() && is_word_character(text[end])) ++end;
    if (end > start) visit(text.substr(start, end - start));
    start = end + 1;
  }
}

std::string specialise_word(std::string_view word, DType dtype) {
  const DType unsigned_dtype = unsigned_type(bit_width(dtype));
  if (word == "T") return std::string(register_type(dtype));
  if (word == "UNSIGNED") return std::string(register_type(unsigned_dtype));
  if (word == "WIDTH") return std::to_string(bit_width(dtype));
  if (word == "MANTISSA") return std::to_string(mantissa_bits(dtype));
  const std::string_view stem = word.substr(0, word.rfind('_'));
  if (word.ends_with(kGenericSuffix)) return maths_function(stem, dtype);
  if (word.ends_with(kUnsignedSuffix)) return maths_function(stem, unsigned_dtype);
  return std::string(word);
}

std::string specialise(std::string_view text, DType dtype) {
  std::string result;
  const char* copied = text.data();
  for_each_word(text, [&](std::string_view word) {
    result.append(copied, word.data()).append(specialise_word(word, dtype));
    copied = word.data() + word.size();
  });
  return result.append(copied, text.data() + text.size());
}

void add_definition(Definitions& definitions, std::string_view text) {
  std::string_view name;
  for_each_word(text.substr(0, text.find_first_of("(={")), [&](std::string_view word) { name = word; });
  if (!name.ends_with(kGenericSuffix)) {
    definitions.emplace(name, text);
    return;
  }
  using enum DType;
  for (DType dtype : {kI32, kU32, kI64, kU64, kF32, kF64}) {
    definitions.emplace(specialise_word(name, dtype), specialise(text, dtype));
  }
}

// A definition ends with the line that closes its braces or, having none, ends its statement.
void add_file(Definitions& definitions, std::string_view text) {
  std::string definition;
  int64_t depth = 0;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = line.substr(0, line.find("//"));
    line = line.substr(0, line.find_last_not_of(" \r") + 1);
    if (line.empty()) continue;
    definition.append(line).push_back('\n');
    depth += std::count(line.begin(), line.end(), '{') - std::count(line.begin(), line.end(), '}');
    if (depth == 0 && (line.ends_with('}') || line.ends_with(';'))) {
      add_definition(definitions, definition);
      definition.clear();
    }
  }
}

const Definitions& library() {
  static const Definitions kDefinitions = [] {
    Definitions definitions;
    for (const ShaderFile& file : shader_files()) {
      if (file.name.starts_with("maths/")) add_file(definitions, file.text);
    }
    return definitions;
  }();
  return kDefinitions;
}

void append_needed(std::string_view text, std::unordered_set<std::string_view>& seen, std::string& result) {
  for_each_word(text, [&](std::string_view word) {
    const auto found = library().find(word);
    if (found == library().end() || !seen.insert(found->first).second) return;
    append_needed(found->second, seen, result);
    result += found->second;
  });
}

}  // namespace

std::string maths_functions_for(std::string_view text) {
  std::unordered_set<std::string_view> seen;
  std::string result;
  append_needed(text, seen, result);
  return result;
}

std::string maths_function(std::string_view stem, DType dtype) {
  const char* kind = is_float(dtype) ? "_f" : is_signed(dtype) ? "_i" : "_u";
  return std::string(stem) + kind + std::to_string(register_width(dtype));
}

}  // namespace pumice
