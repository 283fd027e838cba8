// Each of the Vulkan driver's calls fails in turn. The validation layer, which is behind them, reports what leaks.
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>

#include "backend_vulkan/api.h"
#include "backend_vulkan/devices.h"
#include "runtime/profile/request.h"
#include "tests/runtime/executor_fixture.h"

namespace pumice {
namespace {

struct DriverFault {
  std::string function;
  int nth = 0;
  VkResult result = VK_SUCCESS;
  bool lasts = false;  // Whether later calls of the function fail too.
};

bool can_see_a_lost_device(std::string_view function) {
  return std::set<std::string_view>{"vkQueueSubmit", "vkWaitSemaphores", "vkGetSemaphoreCounterValue",
                                    "vkGetQueryPoolResults"}
      .contains(function);
}

class FaultyDriver {
 public:
  void plan(DriverFault fault) {
    const std::lock_guard lock(mutex_);
    fault_ = std::move(fault);
    counts_.clear();
    is_lost_ = false;
  }

  std::map<std::string, int> counts() {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

  VkResult outcome_of_call(const std::string& function) {
    const std::lock_guard lock(mutex_);
    const int count = ++counts_[function];
    if (is_lost_ && can_see_a_lost_device(function)) return VK_ERROR_DEVICE_LOST;
    if (function != fault_.function || count < fault_.nth || (count > fault_.nth && !fault_.lasts)) return VK_SUCCESS;
    is_lost_ = fault_.result == VK_ERROR_DEVICE_LOST;
    return fault_.result;
  }

 private:
  std::mutex mutex_;
  DriverFault fault_;
  std::map<std::string, int> counts_;
  bool is_lost_ = false;
} faulty_driver;

std::atomic<int> open_vulkan_devices = 0;

// Leaves a function that cannot fail as it is. `Tag` tells functions of one type apart.
template <typename Tag, typename Result, typename... Args>
PFN_vkVoidFunction made_faulty(std::string_view name, Result (*drivers)(Args...)) {
  static std::string function;
  static Result (*next)(Args...);
  function = name;
  next = drivers;
  Result (*faulty)(Args...) = [](Args... args) -> Result {
    if constexpr (std::is_same_v<Result, VkResult>) {
      const VkResult planned = faulty_driver.outcome_of_call(function);
      open_vulkan_devices += function == "vkCreateDevice" && planned == VK_SUCCESS;
      if (planned == VK_SUCCESS) return next(args...);
      // A lost device has stopped working, which this one only does once its work has ended.
      if (planned == VK_ERROR_DEVICE_LOST && function == "vkWaitSemaphores") next(args...);
      return planned;
    } else {
      open_vulkan_devices -= function == "vkDestroyDevice";
      return next(args...);
    }
  };
  return reinterpret_cast<PFN_vkVoidFunction>(faulty);
}

PFN_vkVoidFunction interpose_faults(std::string_view name, PFN_vkVoidFunction drivers) {
#define PUMICE_INTERPOSE(function) \
  if (name == #function) return made_faulty<struct Tag_##function>(name, reinterpret_cast<PFN_##function>(drivers));
  PUMICE_INTERPOSE(vkCreateDevice)
  PUMICE_DEVICE_FUNCTIONS(PUMICE_INTERPOSE)
#undef PUMICE_INTERPOSE
  return drivers;
}

class VulkanFaults : public DeviceFixture {
 protected:
  VulkanFaults() { options.cache_directory = fmt::format("{}pumice-faults-{}", testing::TempDir(), getpid()); }
  ~VulkanFaults() override { std::filesystem::remove_all(options.cache_directory); }

  // Adds 3 to an odd number and 1 to an even one until it has reached 10, and then adds 1 in a profiled call.
  void work() {
    PlanBuilder looping;
    const Slice state = looping.donated(1), predicate = looping.arena(1);
    const Thunk step = choose(predicate, {looping.add(state, state, 3), looping.add(state, state, 1)});
    const Executable first(device(), looping.build({loop(predicate, looping.is_less(state, predicate, 10),
                                                         sequence({looping.is_odd(state, predicate), step}))}));
    PlanBuilder adding;
    const Slice in = adding.parameter(1);
    Thunk add = adding.add(in, adding.result(1), 1);
    add.slot = 0;
    const std::shared_ptr<Plan> plan = adding.build({add});
    plan->slots = {{.category = "computation"}};

    const auto bystander = upload(counting(100));
    const Execution looped = call(first, {upload({3}).get()});
    const Execution added = Executable(device(), plan)
                                .execute(std::vector{looped.results[0].get()}, {}, std::make_shared<ProfileRequest>());
    outcome_of([&] { EXPECT_EQ(download(*bystander), counting(100)); });
    EXPECT_EQ(download(*added.results[0]), Words{11});
  }

  // Gives the first error.
  Outcome run_with(const DriverFault& fault) {
    SCOPED_TRACE(fmt::format("call {} of {} gives {}", fault.nth, fault.function, static_cast<int>(fault.result)));
    faulty_driver.plan(fault);
    std::unique_ptr<Buffer> earlier;
    const Outcome outcome = outcome_of([&] {
      spy = std::make_shared<SpyExecutor>(discovery_.devices.at(0).open());
      std::unique_ptr<Buffer> array = upload(counting(1000));
      EXPECT_EQ(download(*array), counting(1000));
      earlier = std::move(array);
      work();
    });
    if (outcome && outcome->code() == Code::kResourceExhausted && earlier) {
      faulty_driver.plan({});
      const Outcome later = outcome_of([&] {
        EXPECT_EQ(download(*earlier), counting(1000));
        work();
      });
      EXPECT_FALSE(later) << later->what();
    } else if (outcome && outcome->code() != Code::kResourceExhausted) {
      EXPECT_TRUE(is_error(outcome, Code::kUnavailable, "Restart the program"));
    }
    earlier.reset();
    opened.reset();
    spy.reset();
    EXPECT_EQ(open_vulkan_devices, 0);
    return outcome;
  }

  std::map<std::string, int> count_calls() {
    EXPECT_FALSE(run_with({}));
    return faulty_driver.counts();
  }

 private:
  const Discovery discovery_ =
      vulkan::find_devices({.on_validation_message = [](std::string_view message) { ADD_FAILURE() << message; },
                            .interpose = interpose_faults});
};

TEST_F(VulkanFaults, MemoryRunsOutInEachCallInTurn) {
  const std::map<std::string, int> counts = count_calls();
  for (const char* function : {"vkCreateDevice", "vkAllocateMemory", "vkCreateComputePipelines", "vkQueueSubmit"}) {
    ASSERT_TRUE(counts.contains(function)) << function;
  }
  int faults = 0;
  for (const auto& [function, count] : counts) {
    for (int nth = 1; nth <= count; ++nth, ++faults) run_with({function, nth, VK_ERROR_OUT_OF_DEVICE_MEMORY});
  }
  std::cout << faults << " calls of " << counts.size() << " functions failed.\n";
}

TEST_F(VulkanFaults, MemoryStaysExhausted) {
  const std::map<std::string, int> counts = count_calls();
  for (const char* function : {"vkAllocateMemory", "vkCreateComputePipelines", "vkQueueSubmit"}) {
    const int late = function == std::string_view("vkQueueSubmit") ? counts.at(function) / 2 : counts.at(function);
    EXPECT_TRUE(run_with({function, late, VK_ERROR_OUT_OF_HOST_MEMORY, true})) << function;
  }
}

TEST_F(VulkanFaults, TheDeviceIsLostInEachCallInTurn) {
  for (const auto& [function, count] : count_calls()) {
    if (!can_see_a_lost_device(function)) continue;
    EXPECT_TRUE(is_error(run_with({function, 1, VK_ERROR_DEVICE_LOST}), Code::kUnavailable, "was lost"));
    // How work is cut into submissions varies, so a later call may never come.
    for (int nth = 2; nth <= count; ++nth) run_with({function, nth, VK_ERROR_DEVICE_LOST});
  }
}

}  // namespace
}  // namespace pumice
