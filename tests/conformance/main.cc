// Tests any PJRT library. docs/abi.md has the groups of tests.
#include <iostream>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

constexpr std::string_view kUsage = R"(usage: conformance_test LIBRARY [--abi-only] [--full] [GoogleTest's options]
  --abi-only  leaves out the groups Misuse and BeyondTheAbi, and lets the library lack optional calls
  --full      runs the group Endurance at its full length
)";

// Fails for a call that the header declares and that no test has seen work, unless the library may lack it.
bool report_slots(bool may_lack_calls) {
  int worked = 0, lacking = 0, undeclared = 0;
  for (const Slot& slot : slots()) {
    if (!slot.is_declared) {
      ++undeclared;
    } else if (has_worked(slot)) {
      ++worked;
    } else {
      std::cout << "No test has seen PJRT_" << slot.name << " work.\n";
      ++lacking;
    }
  }
  std::cout << "Of " << slots().size() << " slots, " << worked << " worked, " << lacking << " did not, and "
            << undeclared << " have arguments that the header does not declare.\n";
  return lacking == 0 || may_lack_calls;
}

int run(std::span<char*> arguments) {
  bool is_abi_only = false;
  std::vector<std::string> paths;
  for (const std::string_view argument : arguments) {
    if (argument == "--abi-only") {
      is_abi_only = true;
    } else if (argument == "--full") {
      settings.is_full = true;
    } else {
      paths.emplace_back(argument);
    }
  }
  if (paths.size() != 1 || paths[0].starts_with('-')) {
    std::cerr << kUsage;
    return 2;
  }
  settings.library = paths[0];
  api();

  const std::string filter = GTEST_FLAG_GET(filter);
  if (is_abi_only)
    GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? "-" : ":") + "Misuse.*:BeyondTheAbi.*");
  const bool has_passed = RUN_ALL_TESTS() == 0;
  close_shared_session();
  const bool ran_all = filter == "*" && !GTEST_FLAG_GET(list_tests);
  return (!ran_all || report_slots(is_abi_only)) && has_passed ? 0 : 1;
}

}  // namespace
}  // namespace conformance

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    return conformance::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
