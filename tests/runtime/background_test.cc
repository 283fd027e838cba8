#include "runtime/background.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>

#include "backend_cuda/nvrtc.h"
#include "runtime/event.h"

namespace pumice {
namespace {

[[noreturn]] void exit_while_compiling(std::chrono::milliseconds delay) {
  std::promise<void> has_run;
  run_in_background([&] { has_run.set_value(); });  // Before NVRTC has exit handlers.
  has_run.get_future().wait();
  std::this_thread::sleep_for(delay);

  const cuda::Nvrtc nvrtc(90);
  nvrtc.start();
  run_in_background([nvrtc] {
    nvrtc.compile(
        "__global__ void long_one(float* x) {\n#pragma unroll\nfor (int i = 0; i < 100; ++i) x[i] = sinf(x[i + 1]); }");
  });
  std::this_thread::sleep_for(delay);
  std::exit(3);
}

TEST(BackgroundDeathTest, AProcessMayExitWhileNvrtcCompiles) {
  if (outcome_of([] { cuda::Nvrtc(90).version(); })) GTEST_SKIP() << "NVRTC is not installed";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const int milliseconds : {30, 150}) {
    EXPECT_EXIT(exit_while_compiling(std::chrono::milliseconds(milliseconds)), testing::ExitedWithCode(3), "");
  }
}

}  // namespace
}  // namespace pumice
