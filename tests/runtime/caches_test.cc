#include <fstream>

#include "runtime/kernel_cache.h"
#include "runtime/system.h"
#include "tests/runtime/executor_fixture.h"

namespace pumice {
namespace {

namespace fs = std::filesystem;

class CacheTest : public DeviceFixture {
 protected:
  ~CacheTest() override { fs::remove_all(folder); }

  std::vector<fs::path> files() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    return paths;
  }

  const fs::path folder = fs::path(testing::TempDir()) / fmt::format("pumice-cache-{}", process_id());
};

TEST_F(CacheTest, ADamagedEntryMissesAndIsReplaced) {
  const DiskCache cache(folder);
  const std::string value("two\nlines\0and more", 18);
  const std::function<void(const fs::path&)> damages[] = {
      [](const fs::path& path) { fs::resize_file(path, 0); },
      [](const fs::path& path) { fs::resize_file(path, fs::file_size(path) - 1); },
      [](const fs::path& path) { std::fstream(path).seekp(-3, std::ios::end) << 'X'; },
      [](const fs::path& path) { std::fstream(path) << "pumice-cache 9"; }};
  for (const auto& damage : damages) {
    cache.store("key", value);
    EXPECT_EQ(cache.find("key"), value);
    ASSERT_EQ(files().size(), 1);
    damage(files()[0]);
    EXPECT_FALSE(cache.find("key"));
  }
}

TEST_F(CacheTest, AFolderThatCannotBeWrittenOnlyMisses) {
  std::ofstream(folder) << "a file is in the way";
  const DiskCache cache(folder);
  cache.store("key", "value");
  EXPECT_FALSE(cache.find("key"));
}

TEST_F(CacheTest, TheFolderIsBounded) {
  const DiskCache cache(folder, /*max_bytes=*/0);
  for (int i = 0; i < 600; ++i) cache.store(std::to_string(i), "value");
  EXPECT_LE(files().size(), DiskCache::kShards);
  EXPECT_EQ(cache.find("599"), "value");
}

TEST_F(CacheTest, KernelsComeFromMemoryThenFromDiskThenFromTheCompiler) {
  ASSERT_NO_FATAL_FAILURE(open(find_validated_vulkan(false)));
  const Kernel a{"a", 1, "KERNEL_ENTRY {}"}, b{"b", 2, "KERNEL_ENTRY {}"}, c{"c", 1, "KERNEL_ENTRY { return; }"};
  KernelCache cache(*spy, DiskCache(folder), /*capacity=*/2);
  auto first = cache.load(std::vector{a, b});
  EXPECT_EQ(cache.load(std::vector{b, a}), (std::vector{first[1], first[0]}));
  EXPECT_EQ(cache.load(std::vector{c, a})[1], first[0]);
  EXPECT_EQ(cache.load(std::vector{b})[0], first[1]);  // Dropped, but still in use.
  EXPECT_EQ(spy->loads, 3);
  first.clear();
  cache.load(std::vector{a});
  EXPECT_EQ(spy->loads, 4);
  EXPECT_EQ(spy->compiles, 3);
}

}  // namespace
}  // namespace pumice
