#include "runtime/host_array.h"

#include <algorithm>
#include <cstring>

namespace pumice {
namespace {

struct StridedDim {
  int64_t size;
  int64_t stride;
};

// Innermost first and never none, with neighbours merged where they step through memory as one.
std::vector<StridedDim> merged_axes(const HostArray& array) {
  if (array.byte_strides.empty()) return {{array.shape.elements(), byte_width(array.shape.dtype)}};
  std::vector<StridedDim> axes;
  for (int64_t d = array.shape.rank() - 1; d >= 0; --d) {
    const StridedDim axis{array.shape.dims[d], array.byte_strides[d]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axis.stride == axes.back().size * axes.back().stride) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, 0});
  return axes;
}

int64_t byte_offset(const std::vector<StridedDim>& axes, int64_t element) {
  int64_t offset = 0;
  for (const StridedDim& axis : axes) {
    offset += element % axis.size * axis.stride;
    element /= axis.size;
  }
  return offset;
}

// With the width a constant, each memcpy is one move.
template <int kWidth>
void gather(const uint8_t* from, int64_t stride, int64_t count, uint8_t* to) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, from + i * stride, kWidth);
}

void pack_row(const uint8_t* from, int64_t stride, int64_t count, int width, uint8_t* to) {
  if (stride == width) {
    std::memcpy(to, from, count * width);
    return;
  }
  switch (width) {
    case 1: return gather<1>(from, stride, count, to);
    case 2: return gather<2>(from, stride, count, to);
    case 4: return gather<4>(from, stride, count, to);
    case 8: return gather<8>(from, stride, count, to);
    default: return gather<16>(from, stride, count, to);
  }
}

}  // namespace

void pack(const HostArray& array, int64_t first_byte, int64_t bytes, uint8_t* destination) {
  if (bytes == 0) return;
  const int width = byte_width(array.shape.dtype);
  const std::vector<StridedDim> axes = merged_axes(array);
  const StridedDim& row = axes.front();
  const int64_t end = (first_byte + bytes) / width;
  for (int64_t element = first_byte / width; element < end;) {
    const int64_t count = std::min(row.size - element % row.size, end - element);
    pack_row(static_cast<const uint8_t*>(array.data) + byte_offset(axes, element), row.stride, count, width,
             destination);
    element += count;
    destination += count * width;
  }
}

}  // namespace pumice
