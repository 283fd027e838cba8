// Turns a syntax tree into the graph.
#pragma once

#include "graph/syntax/tree.h"

namespace pumice::importer {

// For operations without regions, calls and tuples aside.
bool is_supported(std::string_view name);

Module import_module(const syntax::Tree& tree, std::optional<DeviceGrid> chosen);

}  // namespace pumice::importer
