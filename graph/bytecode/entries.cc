#include "graph/bytecode/entries.h"

#include <array>

#include "graph/limits.h"
#include "graph/syntax/enumerators.h"

namespace pumice::bytecode {
namespace {

using syntax::Attribute;
using syntax::Type;

// By VHLO type code; empty for the types that have fields.
// clang-format off
constexpr std::array<std::string_view, 41> kVhloScalars = {
    "i1", "", "bf16", "f16", "f32", "f64", "f8E4M3FN", "f8E5M2", "", "index",
    "i4", "i8", "i16", "i32", "i64", "ui4", "ui8", "ui16", "ui32", "ui64",
    "", "", "!stablehlo.token", "", "", "", "witness", "f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3B11FNUZ",
    "", "i2", "ui2", "none", "tf32", "f8E4M3", "f8E3M4", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN",
    "f8E8M0FNU"};
// clang-format on

// Each dialect numbers its own entries.
enum class VhloType : uint64_t {
  kComplex = 1,
  kFunction = 8,
  kTensor = 20,
  kBoundedTensor = 21,
  kTuple = 23,
  kQuantized = 24,
  kUnrankedTensor = 25,
  kQuantizedPerAxis = 30,
};
enum class BuiltinType : uint64_t { kInteger = 0, kBF16 = 3, kF16, kF32, kF64, kComplex = 9, kTensor = 13 };
enum class VhloAttribute : uint64_t {
  kArray = 1,
  kBool = 2,
  kDirection = 3,
  kComparison = 4,
  kDictionary = 6,
  kFft = 7,
  kFloat = 8,
  kInteger = 9,
  kPrecision = 11,
  kRngAlgorithm = 12,
  kRngDistribution = 13,
  kString = 14,
  kTensor = 15,
  kTranspose = 16,
  kType = 17,
};
enum class BuiltinAttribute : uint64_t { kArray = 0, kDictionary = 1, kString = 2, kSymbol = 4, kInteger = 8 };
enum class BuiltinLocation : uint64_t { kCallSite = 10, kFile, kFused, kFusedWithMetadata, kName, kFileRange = 22 };

constexpr std::array<std::string_view, 4> kTransposeNames = {"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE",
                                                             "ADJOINT"};

}  // namespace

Entries::Entries(const Container& container, syntax::Tree& tree)
    : container_(container),
      tree_(tree),
      types_(container.types.size()),
      attributes_(container.attributes.size()),
      locations_(container.attributes.size()) {}

// Gives `decode` the entry's dialect, or none for an entry in text form.
template <typename T, typename Decode>
T Entries::cached(Cache<T>& cache, const std::vector<Entry>& table, uint64_t index, Decode decode) {
  const Entry& entry = entry_at(table, index);
  if (!cache[index]) {
    const NestingLevel level(depth_);
    cache[index] = decode(entry.is_binary ? entry.dialect : "", Cursor(entry.bytes));
  }
  return *cache[index];
}

const Type* Entries::type(uint64_t index) {
  return cached(types_, container_.types, index, [&](std::string_view dialect, Cursor cursor) {
    if (dialect == "vhlo") return vhlo_type(cursor);
    if (dialect == "builtin") return builtin_type(cursor);
    // A token that passes through one of Shardy's operations keeps StableHLO's own type, that dialect's first.
    if (dialect == "stablehlo" && cursor.number() == 0) return tree_.named_type("!stablehlo.token");
    return tree_.unsupported_type("a type from outside StableHLO");
  });
}

const Attribute* Entries::attribute(uint64_t index) {
  return cached(attributes_, container_.attributes, index, [&](std::string_view dialect, Cursor cursor) {
    if (dialect == "vhlo") return tree_.attribute(vhlo_attribute(cursor));
    if (dialect == "builtin") return tree_.attribute(builtin_attribute(cursor));
    return tree_.attribute(dialect == "sdy" ? sharding_text(cursor) : Attribute());
  });
}

syntax::Location Entries::location(uint64_t index) {
  return cached(locations_, container_.attributes, index, [&](std::string_view dialect, Cursor cursor) {
    return dialect == "builtin" ? builtin_location(cursor) : nullptr;
  });
}

const Type* Entries::vhlo_type(Cursor cursor) {
  using enum VhloType;
  const uint64_t code = cursor.number();
  switch (VhloType{code}) {
    case kComplex: return tree_.complex_type(*type(cursor.number()));
    case kTensor: return tensor_type(cursor);
    case kTuple: return tree_.tuple_type(type_list(cursor));
    case kFunction: type_list(cursor); return tree_.tuple_type(type_list(cursor));
    case kBoundedTensor:
    case kUnrankedTensor: return tree_.unsupported_type("a dynamic shape");
    case kQuantized:
    case kQuantizedPerAxis: return tree_.unsupported_type("a quantized type");
  }
  if (code < kVhloScalars.size()) return tree_.named_type(kVhloScalars[code]);
  return tree_.unsupported_type(fmt::format("VHLO's type number {}", code));
}

const Type* Entries::builtin_type(Cursor cursor) {
  using enum BuiltinType;
  const uint64_t code = cursor.number();
  switch (BuiltinType{code}) {
    case kInteger: {
      constexpr uint64_t kUnsigned = 2;
      const uint64_t width_and_sign = cursor.number();
      return tree_.named_type(fmt::format("{}{}", width_and_sign % 4 == kUnsigned ? "ui" : "i", width_and_sign / 4));
    }
    case kBF16: return tree_.named_type("bf16");
    case kF16: return tree_.named_type("f16");
    case kF32: return tree_.named_type("f32");
    case kF64: return tree_.named_type("f64");
    case kComplex: return tree_.complex_type(*type(cursor.number()));
    case kTensor: return tensor_type(cursor);
  }
  return tree_.unsupported_type(fmt::format("MLIR's type number {}", code));
}

const Type* Entries::tensor_type(Cursor& cursor) {
  Dims dims(cursor.count());
  for (int64_t& size : dims) size = cursor.signed_number();
  return tree_.tensor_type(std::move(dims), *type(cursor.number()));
}

syntax::Types Entries::type_list(Cursor& cursor) {
  syntax::Types types(cursor.count());
  for (const Type*& item : types) item = type(cursor.number());
  return types;
}

Attribute Entries::vhlo_attribute(Cursor cursor) {
  using enum VhloAttribute;
  switch (VhloAttribute{cursor.number()}) {
    case kArray: return list(cursor);
    case kBool: return int64_t{cursor.number() != 0};
    case kDirection: return std::string(entry_at(syntax::kDirectionNames, cursor.number()));
    case kComparison: return std::string(entry_at(syntax::kComparisonNames, cursor.number()));
    case kDictionary: return dictionary(cursor);
    case kFloat: return real(cursor);
    case kInteger: return integer(cursor);
    case kFft: return std::string(entry_at(syntax::kFftNames, cursor.number()));
    case kPrecision: return std::string(entry_at(syntax::kPrecisionNames, cursor.number()));
    case kRngAlgorithm: return std::string(entry_at(syntax::kRngAlgorithmNames, cursor.number()));
    case kRngDistribution: return std::string(entry_at(syntax::kRngDistributionNames, cursor.number() - 1));
    case kString: return string(cursor);
    case kTensor: return tensor(cursor);
    case kTranspose: return std::string(entry_at(kTransposeNames, cursor.number()));
    case kType: return type(cursor.number());
  }
  return {};
}

Attribute Entries::builtin_attribute(Cursor cursor) {
  using enum BuiltinAttribute;
  switch (BuiltinAttribute{cursor.number()}) {
    case kArray: return list(cursor);
    case kDictionary: return dictionary(cursor);
    case kString: return string(cursor);
    case kSymbol: return string_attribute(cursor);
    case kInteger: return integer(cursor);
  }
  return {};
}

Attribute Entries::integer(Cursor& cursor) {
  const Shape* shape = type(cursor.number())->array();
  if (!shape) return {};
  const int64_t bits = bit_width(shape->dtype) <= 8 ? cursor.byte() : cursor.signed_number();
  return is_integer(shape->dtype) ? Literal::from_integer(shape->dtype, bits).integer() : bits;
}

Attribute Entries::real(Cursor& cursor) {
  const Shape* shape = type(cursor.number())->array();
  if (!shape || !is_float(shape->dtype)) return {};
  const int64_t bits = bit_width(shape->dtype) <= 8 ? cursor.byte() : cursor.signed_number();
  return syntax::Tensor{{shape->dtype}, Literal::from_integer(shape->dtype, bits)};
}

Attribute Entries::tensor(Cursor& cursor) {
  const Shape* shape = type(cursor.number())->array();
  return shape ? syntax::tensor_from_raw(*shape, cursor.blob()) : Attribute();
}

syntax::List Entries::list(Cursor& cursor) {
  syntax::List items(cursor.count());
  for (const Attribute*& item : items) item = attribute(cursor.number());
  return items;
}

syntax::Dictionary Entries::dictionary(Cursor& cursor) {
  syntax::Dictionary items;
  for (size_t left = cursor.count(); left > 0; --left) {
    const std::string& name = string_attribute(cursor);
    items[name] = attribute(cursor.number());
  }
  return items;
}

const std::string& Entries::string_attribute(Cursor& cursor) {
  const auto* text = syntax::get_if<std::string>(attribute(cursor.number()));
  if (!text) fail_damaged("a name is not a string");
  return *text;
}

syntax::Location Entries::builtin_location(Cursor cursor) {
  using enum BuiltinLocation;
  switch (const BuiltinLocation code{cursor.number()}) {
    case kFile:
    case kFileRange: {
      const std::string& file = string_attribute(cursor);
      const bool has_line = code == kFile || cursor.number() > 0;
      return syntax::file_location(file, has_line ? static_cast<int64_t>(cursor.number()) : 0);
    }
    case kName: {
      const std::string& name = string_attribute(cursor);
      return syntax::named_location(name, location(cursor.number()));
    }
    case kCallSite: {
      // A traceback may be longer than the nesting limit, and its first frame is enough.
      const syntax::Location callee = location(cursor.number());
      return syntax::call_site_location(callee, callee && !callee->file.empty() ? nullptr : location(cursor.number()));
    }
    case kFused:
    case kFusedWithMetadata: return cursor.count() > 0 ? location(cursor.number()) : nullptr;
  }
  return nullptr;
}

}  // namespace pumice::bytecode
