// PUMICE_TEST_WITHOUT and PUMICE_TEST_AS, with which Pumice's own tests make a device seem poorer than it is.
// docs/development.md has more.
#pragma once

#include "compiler/device_info.h"

namespace pumice {

void withhold_features_for_tests(DeviceInfo& info);

}  // namespace pumice
