// Turns a scheduled graph into launches, and those, once they have memory, into the tree of thunks.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/codegen/launch.h"
#include "compiler/memory/buffer_assignment.h"
#include "compiler/slots.h"

namespace pumice {

// Most launches of a large program repeat a kernel, so each text is kept once.
struct LaunchTable {
  struct Entry {
    Launch launch;  // Without its kernel's text.
    const std::string* text;
  };
  std::unordered_map<const Instruction*, std::vector<Entry>> entries;
  std::unordered_set<std::string> texts;
};

// Emits the launches of every fusion and copy that writes something, and records the scratch memory that each needs.
LaunchTable emit_all_launches(Module& module, const DeviceInfo& device);

// Fills the plan's root, kernels and tallies.
Absorbed build_thunks(const Module& module, const DeviceInfo& device, LaunchTable& launches, BufferAssignment& buffers,
                      Plan& plan);

}  // namespace pumice
