// Turns a program for whole arrays into the one that each of its devices runs on shards.
#pragma once

#include "compiler/compile.h"

namespace pumice {

// Afterwards the module's shardings are those that the caller must pass and gets back. Gives the operations that it
// could only run on gathered operands.
std::vector<GatheredOperation> partition_module(Module& module, const CompileOptions& options);

// Makes `pumice.device_number` one more parameter of the entry, its last. Tells whether the program has any.
bool pass_device_number(Module& module);

}  // namespace pumice
