#include "compiler/codegen/reduction.h"

#include <algorithm>

#include "compiler/codegen/fields.h"

namespace pumice {

Reduction::Reduction(const Instruction& fusion, const DeviceInfo& device) : fusion(fusion), device(device) {
  for (const Instruction* hero : heroes_of(fusion)) {
    const int count = static_cast<int>(hero->shapes.size());
    for (int k = 0; k < count; ++k) {
      inputs.push_back(hero->operands[k]);
      initials.push_back(hero->operands[count + k]);
      results.push_back(hero->result(k));
      dtypes.push_back(hero->shapes[k].dtype);
      element_bytes += std::max(byte_width(hero->shapes[k].dtype), 8);
    }
    combiners.push_back(hero->regions[0].get());
    commutative = commutative && is_commutative(*hero->regions[0]);
    reduced_dims = hero->dims_attr();
  }
  std::ranges::sort(reduced_dims);
  kept_dims = other_dims(inputs[0].shape().rank(), reduced_dims);
  row_wise = KernelBuilder(fusion, device).fastest_axis(inputs, {kept_dims, reduced_dims}) == 1;
}

ElementType Reduction::define_element(KernelBuilder& kernel) const {
  ElementType element = kernel.element_type("Element", dtypes);
  kernel.combine_hook("combine", element, combiners);
  return element;
}

std::vector<BufferRef> Reduction::add_ending(KernelBuilder& kernel, const ElementType& element, int64_t parts,
                                             const View& of_results, Launches& emitted) const {
  std::vector<BufferRef> partials;
  if (parts > 1) {
    for (DType dtype : dtypes) partials.push_back(emitted.add_scratch(kept() * parts * byte_width(dtype)));
    kernel.write_hook("write_partial", element, partials);
  } else {
    kernel.load_hook("load_initial", element, initials, {});
    kernel.store_hook("store_result", element, results, of_results);
  }
  return partials;
}

}  // namespace pumice
