#include "compiler/codegen/staging.h"

#include "compiler/codegen/excerpt.h"
#include "compiler/codegen/templates.h"

namespace pumice {

Value Staging::store(Value value, const std::function<Value(Builder&, Value)>& arrange) {
  Excerpt excerpt(fusion_, {value});
  Computation& body = *excerpt.fusion.regions[0];
  const Value copy = body.returned()[0];
  body.instructions.pop_back();
  Builder there(body, value.def->origin);
  const Value arranged = arrange(there, copy);
  there.finish({arranged});
  excerpt.fusion.shapes = {arranged.shape()};

  const BufferRef buffer = launches_.add_scratch(arranged.shape().bytes());
  for (Launch& launch : emit_loop(excerpt.fusion, device_).launches) {
    for (BufferUse& use : launch.arguments) {
      use = use.buffer.kind == BufferRef::Kind::kResult ? BufferUse{buffer, use.access} : excerpt.in_original(use);
    }
    launches_.launches.push_back(std::move(launch));
  }
  return stored_.emplace_back(builder().parameter(arranged.shape()), buffer).first;
}

void Staging::bind(KernelBuilder& kernel) const {
  for (const auto& [parameter, buffer] : stored_) kernel.bind(parameter, buffer);
}

}  // namespace pumice
