// Every layout is dense and row-major.
#pragma once

#include "graph/shape.h"
#include "plugin_api/include/pumice_pjrt.h"

namespace pumice::plugin {

// There is one for each rank, which lasts for ever.
PJRT_Layouts_MemoryLayout* layout_of_rank(size_t rank);

PJRT_Buffer_MemoryLayout row_major(const Shape& shape);
void require_row_major(const PJRT_Buffer_MemoryLayout* layout, const Shape& shape);  // It may be null.

}  // namespace pumice::plugin
