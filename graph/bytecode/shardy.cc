// Spells Shardy's attributes as its text does, so that one parser serves both readers.
#include <fmt/format.h>

#include "graph/bytecode/entries.h"
#include "graph/limits.h"
#include "graph/text/print_attributes.h"

namespace pumice::bytecode {
namespace {

enum class SdyAttribute : uint64_t {
  kManualAxes,
  kMeshAxis,
  kMesh,
  kSubAxis,
  kAxis,
  kDimension,
  kSharding,
  kPerValue,
  kUnreducedSharding = 15,
  kUnreducedPerValue,
  kShardingWithReduction,
};

constexpr int64_t kMaxShardingLength = 1 << 26;
constexpr std::string_view kShardingName = "#sdy.sharding";

}  // namespace

syntax::Attribute Entries::sharding_text(Cursor cursor) {
  using enum SdyAttribute;
  switch (const SdyAttribute code{cursor.number()}) {
    case kManualAxes: return fmt::format("{{{}}}", joined_texts(cursor, text::print_string));
    case kMeshAxis: {
      const std::string name = text::print_string(string(cursor));
      return fmt::format("{}={}", name, cursor.signed_number());
    }
    case kMesh: {
      const std::string axes = joined_texts(cursor);
      Dims devices(cursor.count());
      for (int64_t& device : devices) device = cursor.signed_number();
      return fmt::format("#sdy.mesh<[{}], device_ids=[{}]>", axes, fmt::join(devices, ", "));
    }
    case kSubAxis: {
      const int64_t size_before = cursor.signed_number();
      return fmt::format(":({}){}", size_before, cursor.signed_number());
    }
    case kAxis: {
      const std::string name = text::print_string(string(cursor));
      const auto [index, is_sub_axis] = cursor.flagged();
      const auto* sub_axis = is_sub_axis ? syntax::get_if<std::string>(attribute(index)) : nullptr;
      return name + (sub_axis ? *sub_axis : "");
    }
    case kDimension: {
      std::string axes = joined_texts(cursor);
      if (const bool is_closed = cursor.byte(); !is_closed) axes += axes.empty() ? "?" : ", ?";
      return fmt::format("{{{}}}", axes);
    }
    case kSharding:
    case kUnreducedSharding:
    case kShardingWithReduction: {
      const auto* mesh = syntax::get_if<std::string>(attribute(cursor.number()));
      if (!mesh) return {};
      const std::string dims = joined_texts(cursor), replicated = joined_texts(cursor);
      const std::string unreduced = code == kSharding ? "" : joined_texts(cursor);
      const bool is_sum = code != kShardingWithReduction || cursor.signed_number() == 0;
      return fmt::format("{}<{}, [{}], replicated={{{}}}, unreduced={}{{{}}}>", kShardingName,
                         mesh->starts_with("#sdy.mesh<") ? *mesh : "@" + text::print_string(*mesh), dims, replicated,
                         is_sum ? "" : "other", unreduced);
    }
    case kPerValue:
    case kUnreducedPerValue: {
      const auto unnamed = [](std::string_view one) {
        return std::string(one.substr(std::min(one.size(), kShardingName.size())));
      };
      return fmt::format("{}_per_value<[{}]>", kShardingName, joined_texts(cursor, unnamed));
    }
  }
  return {};
}

std::string Entries::joined_texts(Cursor& cursor, std::string (*spell)(std::string_view)) {
  std::string joined;
  for (const syntax::Attribute* item : list(cursor)) {
    const auto* text = syntax::get_if<std::string>(item);
    if (text) joined.append(joined.empty() ? "" : ", ").append(spell ? spell(*text) : *text);
    check_limit(shardy_characters_ += text ? std::ssize(*text) : 0, kMaxShardingLength, "characters in its shardings");
  }
  return joined;
}

}  // namespace pumice::bytecode
