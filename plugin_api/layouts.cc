#include "plugin_api/layouts.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/limits.h"
#include "plugin_api/executable_handles.h"
#include "plugin_api/guard.h"
#include "plugin_api/tables.h"

namespace pumice::plugin {

template <>
struct Behind<PJRT_Layouts_MemoryLayout> {
  static constexpr std::string_view kKind = "a layout";
  size_t rank = 0;
};

namespace {

std::span<const int64_t> minor_to_major(size_t rank) {
  static constexpr auto kDescending = [] {
    std::array<int64_t, kMaxRank> dims{};
    for (int64_t k = 0; k < kMaxRank; ++k) dims[k] = kMaxRank - 1 - k;
    return dims;
  }();
  if (rank > kMaxRank) fail(Code::kInvalidArgument, "a rank of {} is past the limit of {}", rank, kMaxRank);
  return std::span(kDescending).last(rank);
}

}  // namespace

PJRT_Layouts_MemoryLayout* layout_of_rank(size_t rank) {
  static const auto kLayouts = [] {
    std::array<PJRT_Layouts_MemoryLayout*, kMaxRank + 1> layouts{};
    for (size_t k = 0; k < layouts.size(); ++k) {
      layouts[k] = publish(std::make_shared<Behind<PJRT_Layouts_MemoryLayout>>(Behind<PJRT_Layouts_MemoryLayout>{k}));
    }
    return layouts;
  }();
  return kLayouts[minor_to_major(rank).size()];
}

PJRT_Buffer_MemoryLayout row_major(const Shape& shape) {
  const std::span dims = minor_to_major(shape.rank());
  return {.struct_size = sizeof(PJRT_Buffer_MemoryLayout),
          .tiled = {sizeof(PJRT_Buffer_MemoryLayout_Tiled), nullptr, dims.data(), dims.size()},
          .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
}

void require_row_major(const PJRT_Buffer_MemoryLayout* layout, const Shape& shape) {
  if (!layout) return;
  const PJRT_Buffer_MemoryLayout_Tiled& tiled = layout->tiled;
  if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || tiled.num_tiles != 0 ||
      !std::ranges::equal(list(tiled.minor_to_major, tiled.minor_to_major_size), minor_to_major(shape.rank()))) {
    fail(Code::kUnimplemented, "a layout other than untiled row-major was asked for a {}", to_string(shape));
  }
}

void serve_layouts(PJRT_Layouts_Extension& extension) {
  const auto default_layout = [](auto& args) { args.layout = layout_of_rank(args.num_dims); };
  serve(extension.PJRT_Layouts_PJRT_Client_GetDefaultLayout, default_layout);
  serve(extension.PJRT_Layouts_PJRT_Topology_GetDefaultLayout, default_layout);
  serve(extension.PJRT_Layouts_PJRT_Buffer_MemoryLayout,
        [](auto& args) { args.layout = layout_of_rank(behind(args.buffer).runtime->shape().rank()); });
  serve(extension.PJRT_Layouts_PJRT_Executable_GetParameterLayouts,
        [](auto& args) { lend(program_of(args.executable).parameters.layouts, args.layouts, args.num_parameters); });
  serve(extension.PJRT_Layouts_PJRT_Executable_GetOutputLayouts,
        [](auto& args) { lend(program_of(args.executable).results.layouts, args.layouts, args.num_outputs); });
  // XLA's text for a layout is like "{2,1,0}".
  serve(extension.PJRT_Layouts_MemoryLayout_Serialize, [](auto& args) {
    give(fmt::format("{{{}}}", fmt::join(minor_to_major(behind(args.layout).rank), ",")), args.serialized_bytes,
         args.serialized_bytes_size, args.serialized_layout, args.serialized_layout_deleter);
  });
  serve(extension.PJRT_Layouts_MemoryLayout_Destroy, [](auto&) {});
}

}  // namespace pumice::plugin
