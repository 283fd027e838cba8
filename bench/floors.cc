// Times a cached call and a small scan beside the least that the first Vulkan device can do them in: one recorded
// dispatch, submitted and awaited, of a kernel that is written by hand.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "backend_vulkan/devices.h"
#include "compiler/compile.h"
#include "graph/read.h"
#include "runtime/executable.h"
#include "runtime/executor.h"

namespace pumice {
namespace {

constexpr int kSteps = 10000, kWidth = 8;

struct Contest {
  std::string_view name, program, kernel;
  int64_t argument_floats;
};

constexpr Contest kCall{"call", R"(
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    %y = stablehlo.add %x, %x : tensor<8xf32>
    return %y : tensor<8xf32>
  })",
                        R"(
  KERNEL_ENTRY {
    float x = uintBitsToFloat(load32(ARGUMENT(0), THREAD_INDEX));
    store32(ARGUMENT(1), THREAD_INDEX, floatBitsToUint(x + x));
  })",
                        kWidth};

constexpr Contest kScan{"scan", R"(!row = tensor<1x8xf32>
  func.func @main(%xs: tensor<10000x8xf32>) -> !row {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %start = stablehlo.constant dense<0.0> : !row
    %end:2 = stablehlo.while(%i = %zero, %h = %start) : tensor<i32>, !row cond {
      %steps = stablehlo.constant dense<10000> : tensor<i32>
      %more = stablehlo.compare LT, %i, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %x = stablehlo.dynamic_slice %xs, %i, %zero, sizes = [1, 8] : (tensor<10000x8xf32>, tensor<i32>, tensor<i32>) -> !row
      %decay = stablehlo.constant dense<0.75> : !row
      %kept = stablehlo.multiply %h, %decay : !row
      %next = stablehlo.add %kept, %x : !row
      %one = stablehlo.constant dense<1> : tensor<i32>
      %j = stablehlo.add %i, %one : tensor<i32>
      stablehlo.return %j, %next : tensor<i32>, !row
    }
    return %end#1 : !row
  })",
                        R"(
  KERNEL_ENTRY {
    Address xs = ARGUMENT(0);
    float h = 0.0f;
    for (uint i = 0u; i < 10000u; ++i) h = h * 0.75f + uintBitsToFloat(load32(xs, i * 8u + THREAD_INDEX));
    store32(ARGUMENT(1), THREAD_INDEX, floatBitsToUint(h));
  })",
                        int64_t{kSteps} * kWidth};

double microseconds_of(const std::function<void()>& call) {
  constexpr int kCalls = 50;
  const auto start = std::chrono::steady_clock::now();
  for (int k = 0; k < kCalls; ++k) call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls;
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void hold(const Contest& contest, const FoundDevice& found) {
  std::vector<float> input(contest.argument_floats);
  for (size_t k = 0; k < input.size(); ++k) input[k] = static_cast<float>(k * k % 17);

  Device device(found.open());
  Module module = read_module(contest.program);
  const Executable executable(device, std::make_shared<Plan>(compile(module, device.info(), {})));
  const auto argument = device.upload({input.data(), executable.plan().parameter_shapes[0]}).buffer;
  Execution last;
  const auto call = [&] {
    last = executable.execute(std::vector{argument.get()});
    if (const Outcome& failure = last.done.wait()) throw *failure;
  };

  const std::shared_ptr<Executor> bare = found.open();
  const Kernel kernel{"by_hand", kWidth, std::string(contest.kernel)};
  const auto loaded = bare->load(kernel, bare->compile(kernel_source(kernel, bare->info())));
  // The table of addresses, the result and the argument.
  const auto memory = bare->allocate(MemoryKind::kHost, 2 * kBufferAlignment + contest.argument_floats * 4);
  const std::array<DeviceAddress, 2> table = {memory->address + 2 * kBufferAlignment,
                                              memory->address + kBufferAlignment};
  std::memcpy(memory->mapped, table.data(), sizeof table);
  std::memcpy(memory->mapped + 2 * kBufferAlignment, input.data(), input.size() * sizeof(float));
  const LaunchThunk launch{.groups = 1};
  const auto recording = bare->record({{Dispatch{&launch, loaded.get(), 0, 0, 1}}}, memory->address);
  Ticket ticket = 0;
  const auto submit = [&] {
    bare->replay(*recording);
    bare->submit(++ticket);
    bare->wait(ticket);
  };

  std::vector<double> ours, least;
  for (int sample = 0; sample < 41; ++sample) {
    ours.push_back(microseconds_of(call));
    least.push_back(microseconds_of(submit));
  }
  std::array<float, kWidth> result{}, wanted{};
  if (const Outcome failure = device.download(*last.results[0], result.data()).wait()) throw *failure;
  std::memcpy(wanted.data(), memory->mapped + kBufferAlignment, sizeof wanted);
  if (result != wanted) fail(Code::kInternal, "{}: the results differ", contest.name);
  fmt::print("{}: {:.1f} us, by hand {:.1f} us: {:.2f} times as long\n", contest.name, median(ours), median(least),
             median(ours) / median(least));
}

}  // namespace
}  // namespace pumice

int main() try {
  const pumice::Discovery discovery = pumice::vulkan::find_devices({});
  if (discovery.devices.empty()) pumice::fail(pumice::Code::kUnavailable, "{}", discovery.problem);
  for (const pumice::Contest& contest : {pumice::kCall, pumice::kScan}) pumice::hold(contest, discovery.devices[0]);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
