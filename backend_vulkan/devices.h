// Finds the Vulkan devices of this machine.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/discovery.h"

namespace pumice::vulkan {

struct Options {
  // Treats every device as a card with its own memory, which the host cannot map.
  bool force_staging = false;
  // Where set, the validation layer is switched on, and this gets its warnings and errors on any thread.
  std::function<void(std::string_view)> on_validation_message;
  // Where set, this gives the function to call in place of each of the driver's. Tests make calls fail with it.
  using Function = void (*)();
  std::function<Function(std::string_view name, Function drivers)> interpose;

  // `force_staging` is PUMICE_TEST_STAGING=1, which is for Pumice's own tests.
  static Options from_environment();
};

// A missing loader or driver is reported in the result, not thrown.
Discovery find_devices(const Options& options = Options::from_environment());

}  // namespace pumice::vulkan
