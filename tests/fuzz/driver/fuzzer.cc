// libFuzzer's entry. FUZZ_TARGET names the target.
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const pumice::fuzz::Target target = pumice::fuzz::targets().at(std::getenv("FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
