// Chooses the order in which instructions run.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace pumice {

// Reorders each computation of a module with no calls. Effects keep their order. Where dependences allow, an array's
// readers run before the instruction that overwrites it, which saves a copy. Within that, few bytes are live at once.
// The instructions for which `is_prompt` holds run as soon as they can, and so follow each other.
using IsPrompt = std::function<bool(const Instruction&)>;
void schedule(
    Module& module, const IsPrompt& is_prompt = [](const Instruction&) { return false; });

}  // namespace pumice
