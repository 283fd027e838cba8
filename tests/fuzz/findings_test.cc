// The empty input, and every input that a fuzzer has found a fault with: tests/fuzz/findings/<target>/.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/fuzz/targets.h"

namespace pumice::fuzz {
namespace {

TEST(Findings, AreTakenOrRefused) {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(FINDINGS)) {
    if (!file.is_regular_file()) continue;
    std::stringstream input;
    input << std::ifstream(file.path(), std::ios::binary).rdbuf();
    EXPECT_NO_THROW(targets().at(file.path().parent_path().filename().string())(input.str())) << file.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace pumice::fuzz
