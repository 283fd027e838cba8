// What the rules of a module group need to know of one program: its channels, and the control flow around them.
// It owns all that it holds, so it outlasts the passes that inline the module's calls.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace pumice {

// A send or a recv between devices, or a while, a case or a call that has one inside.
struct OutlineStep {
  Op op = Op::kSend;
  std::shared_ptr<const SourceLocation> location;
  int64_t channel = 0;        // Of a transfer.
  std::vector<Shape> shapes;  // Of a transfer's arrays.
  std::string callee;         // Of a call.
  std::vector<std::vector<OutlineStep>> regions;

  bool is_transfer() const { return op == Op::kSend || op == Op::kRecv; }
};

// The entry computation's steps, in program order. Empty where the program has no channels.
using ModuleOutline = std::vector<OutlineStep>;

// Takes a module as it was read. A call that JAX adds on its own is replaced by its steps: the user never wrote it, and
// so cannot match it in another stage.
ModuleOutline outline_of(const Module& module);

// For messages: "stablehlo.send on channel 3 at model.py:12", "func.call @layer at model.py:40".
std::string describe(const OutlineStep& step);

}  // namespace pumice
