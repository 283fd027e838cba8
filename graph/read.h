// Reads a StableHLO program.
#pragma once

#include <string_view>

#include "graph/graph.h"

namespace pumice {

// Takes bytecode or text, pretty or generic, and gives a verified module. Throws kInvalidArgument for a damaged
// program and kUnimplemented, with the operation's name and source line, for one that Pumice cannot represent.
// With no `grid`, it is read for as many devices as it says itself.
Module read_module(std::string_view program, std::optional<DeviceGrid> grid = DeviceGrid());

}  // namespace pumice
