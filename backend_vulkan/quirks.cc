#include "backend_vulkan/quirks.h"

#include "runtime/kernel_cache.h"
#include "runtime/system.h"
#include "shaders/files.h"

namespace pumice::vulkan {
namespace {

struct KnownQuirk {
  VkDriverId driver;
  // Lavapipe's own version number does not tell its releases apart, and the Vulkan 1.x that it offers does.
  uint32_t first_minor, last_minor;
  void (*apply)(DeviceInfo&);
};

constexpr KnownQuirk kKnownQuirks[] = {
    // It divides and takes roots with the processor's own instructions.
    {VK_DRIVER_ID_MESA_LLVMPIPE, 0, 99, [](DeviceInfo& info) { info.has_exact_division = true; }},
    // Whatever modes the shader asks for, it turns 0 / x into 0. Lavapipe 22 does the same to x * 0.
    {VK_DRIVER_ID_MESA_LLVMPIPE, 0, 99, [](DeviceInfo& info) { info.quirks.folds_zero = true; }},
    // It makes one vector load of neighbours that every lane loads alike, far faster than its per-lane gathers.
    {VK_DRIVER_ID_MESA_LLVMPIPE, 4, 99, [](DeviceInfo& info) { info.merges_uniform_loads = info.subgroup_size > 1; }},
};

}  // namespace

void apply_known_quirks(VkDriverId driver, uint32_t api_version, DeviceInfo& info) {
  const uint32_t minor = VK_API_VERSION_MINOR(api_version);
  for (const KnownQuirk& quirk : kKnownQuirks) {
    if (quirk.driver == driver && quirk.first_minor <= minor && minor <= quirk.last_minor) quirk.apply(info);
  }
}

int64_t probe_loop_limit(Executor& executor) {
  constexpr uint32_t kSteps = 1 << 17;
  const Kernel kernel{"loop_probe", 1, std::string(shader_text("loop_probe.kernel"))};
  // From disk where it can be, since glslang's first run in a process takes a fifth of a second.
  const KernelCache::Handle loaded =
      KernelCache(executor, DiskCache(user_cache_directory("probes"))).load({&kernel, 1})[0];

  // The table's one address, then the word that it points to.
  const std::unique_ptr<Block> memory = executor.allocate(MemoryKind::kHost, kBufferAlignment);
  if (!memory) throw std::bad_alloc();
  auto* words = reinterpret_cast<DeviceAddress*>(memory->mapped);
  words[0] = memory->address + sizeof(DeviceAddress);
  words[1] = 0;

  const LaunchThunk launch{.groups = 1, .parameters = {kSteps}};
  const std::unique_ptr<Recording> recording =
      executor.record({{Dispatch{&launch, loaded.get(), 0, 0, 1}}}, memory->address);
  executor.replay(*recording);
  executor.submit(0);
  executor.wait(0);
  const auto taken = static_cast<uint32_t>(words[1]);
  return taken < kSteps ? taken : 0;
}

}  // namespace pumice::vulkan
