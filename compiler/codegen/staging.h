// Launches that store values of a fusion in scratch memory first, where its main kernel would compute them many times
// or find them in a poor order.
#pragma once

#include "compiler/codegen/kernel_builder.h"
#include "graph/builder.h"

namespace pumice {

class Staging {
 public:
  Staging(const Instruction& fusion, const DeviceInfo& device) : fusion_(fusion), device_(device) {}

  // Stores what `arrange` makes of the value, and gives the stored array.
  Value store(Value value, const std::function<Value(Builder&, Value)>& arrange);

  // For more instructions on such values.
  Builder builder() { return Builder(views_); }

  // Lets a kernel read them. Its launches follow these.
  void bind(KernelBuilder& kernel) const;
  Launches& launches() { return launches_; }

 private:
  const Instruction& fusion_;
  const DeviceInfo& device_;
  Computation views_;
  std::vector<std::pair<Value, BufferRef>> stored_;
  Launches launches_;
};

}  // namespace pumice
