// Times a cached call, a small scan and a matmul on the first Vulkan device, each beside one recorded dispatch,
// submitted and awaited, of a kernel that is written by hand.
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

constexpr int kWidth = 8;

struct Contest {
  std::string_view name, program, kernel;
  uint32_t groups = 1;
  int calls_in_sample = 50;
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
  })"};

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
  })"};

// The fastest plain shader found for lavapipe: 16 x 16 sums in registers, and the same rows for a whole subgroup.
constexpr Contest kMatmul{.name = "matmul",
                          .program = R"(!square = tensor<512x512xf32>
  func.func @main(%x: !square) -> !square {
    %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (!square, !square) -> !square
    return %y : !square
  })",
                          .kernel = R"(
  KERNEL_ENTRY {
    Address x = ARGUMENT(0);
    uint row = GROUP_INDEX / 4u * 16u, column = GROUP_INDEX % 4u * 128u + THREAD_INDEX;
    float sums[16][16];
    UNROLL for (uint i = 0u; i < 16u; ++i) UNROLL for (uint j = 0u; j < 16u; ++j) sums[i][j] = 0.0f;
    for (uint k = 0u; k < 512u; ++k) {
      float left[16], right[16];
      UNROLL for (uint i = 0u; i < 16u; ++i) left[i] = uintBitsToFloat(load32(x, (row + i) * 512u + k));
      UNROLL for (uint j = 0u; j < 16u; ++j) right[j] = uintBitsToFloat(load32(x, k * 512u + column + j * 8u));
      UNROLL for (uint i = 0u; i < 16u; ++i) {
        UNROLL for (uint j = 0u; j < 16u; ++j) sums[i][j] = fma(left[i], right[j], sums[i][j]);
      }
    }
    UNROLL for (uint i = 0u; i < 16u; ++i) UNROLL for (uint j = 0u; j < 16u; ++j) {
      store32(ARGUMENT(1), (row + i) * 512u + column + j * 8u, floatBitsToUint(sums[i][j]));
    }
  })",
                          .groups = 128,
                          .calls_in_sample = 3};

double microseconds_of(const std::function<void()>& call, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int k = 0; k < calls; ++k) call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

void hold(const Contest& contest, const FoundDevice& found) {
  Device device(found.open());
  Module module = read_module(contest.program);
  const Executable executable(device, std::make_shared<Plan>(compile(module, device.info(), {})));
  const Shape& argument_shape = executable.plan().parameter_shapes[0];
  const Shape& result_shape = executable.plan().result_shapes[0];
  std::vector<float> input(argument_shape.elements());
  for (size_t k = 0; k < input.size(); ++k) input[k] = static_cast<float>(k * k % 17);
  const Upload argument = device.upload({input.data(), argument_shape});
  if (const Outcome& failure = argument.host_released.wait()) throw *failure;
  Execution last;
  const auto call = [&] {
    last = executable.execute(std::vector{argument.buffer.get()});
    if (const Outcome& failure = last.done.wait()) throw *failure;
  };

  const std::shared_ptr<Executor> bare = found.open();
  const Kernel kernel{"by_hand", kWidth, std::string(contest.kernel)};
  const auto loaded = bare->load(kernel, bare->compile(kernel_source(kernel, bare->info())));
  // The table of addresses, the result and the argument.
  const int64_t argument_offset = kBufferAlignment + round_up(result_shape.bytes(), kBufferAlignment);
  const auto memory = bare->allocate(MemoryKind::kHost, argument_offset + argument_shape.bytes());
  const std::array<DeviceAddress, 2> table = {memory->address + argument_offset, memory->address + kBufferAlignment};
  std::memcpy(memory->mapped, table.data(), sizeof table);
  std::memcpy(memory->mapped + argument_offset, input.data(), input.size() * sizeof(float));
  const LaunchThunk launch{.groups = contest.groups};
  const auto recording = bare->record({{Dispatch{&launch, loaded.get(), 0, 0, contest.groups}}}, memory->address);
  Ticket ticket = 0;
  const auto submit = [&] {
    bare->replay(*recording);
    bare->submit(++ticket);
    bare->wait(ticket);
  };

  std::vector<double> ours, by_hand;
  for (int sample = 0; sample < 41; ++sample) {
    ours.push_back(microseconds_of(call, contest.calls_in_sample));
    by_hand.push_back(microseconds_of(submit, contest.calls_in_sample));
  }
  std::vector<float> result(result_shape.elements()), wanted(result_shape.elements());
  if (const Outcome failure = device.download(*last.results[0], result.data()).wait()) throw *failure;
  std::memcpy(wanted.data(), memory->mapped + kBufferAlignment, wanted.size() * sizeof(float));
  if (result != wanted) fail(Code::kInternal, "{}: the results differ", contest.name);
  fmt::print("{}: {:.1f} us, by hand {:.1f} us: {:.2f} times as long\n", contest.name, median(ours), median(by_hand),
             median(ours) / median(by_hand));
}

}  // namespace
}  // namespace pumice

int main() try {
  const pumice::Discovery discovery = pumice::vulkan::find_devices({});
  if (discovery.devices.empty()) pumice::fail(pumice::Code::kUnavailable, "{}", discovery.problem);
  for (const pumice::Contest& contest : {pumice::kCall, pumice::kScan, pumice::kMatmul}) {
    pumice::hold(contest, discovery.devices[0]);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
