// The longer expanders, each family in a file of its own.
#pragma once

#include "graph/import/site.h"

namespace pumice::importer {

// top_k.cc. The second is the custom call ApproxTopK.
Values top_k(Site& site);
Values approximate_top_k(Site& site, std::unique_ptr<Computation> comparator);

// select_and_scatter.cc
Values select_and_scatter(Site& site, Regions regions);

// random.cc
Values rng(Site& site);
Values rng_bit_generator(Site& site);

// batch_norm.cc
Values batch_norm_grad(Site& site);
Values batch_norm_inference(Site& site);
Values batch_norm_training(Site& site);

// einsum.cc. It serves unary_einsum too.
Values einsum(Site& site);

// special_functions.cc
std::span<const NamedExpander> special_functions();

// collectives.cc. The last serves partition_id and replica_id.
bool is_collective(std::string_view name);
Values collective(Site& site, const Regions& regions);
Values device_id(Site& site);

// A reduction of one array by one operation.
Value reduce_with(Op op, Value array, Dims dimensions, const Literal& initial, Builder& builder);

}  // namespace pumice::importer
