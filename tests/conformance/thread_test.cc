// Many threads on one client, for a short while and for a long one.
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <iostream>
#include <latch>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

constexpr int kThreads = 8;

// Gives each its number, and throws what any of them does.
void on_all_threads(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::future<void>> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      work(thread);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

// Adds `step` times the second argument to the first, in place. Each step is another kernel.
std::string stepping_program(int name, int step) {
  return "module @step" + std::to_string(name) + R"( {
  func.func @main(%a: tensor<2xf32> {tf.aliasing_output = 0 : i32}, %b: tensor<2xf32>) -> tensor<2xf32> {
    %step = stablehlo.constant dense<)" +
         std::to_string(step) + R"(.0> : tensor<2xf32>
    %scaled = stablehlo.multiply %b, %step : tensor<2xf32>
    %sum = stablehlo.add %a, %scaled : tensor<2xf32>
    return %sum : tensor<2xf32>
  } })";
}

struct Load {
  int compilations;
  int calls_each;
  int steps;  // How many different ones there are.
};

// The threads share out the programs from number `first` on. Each call has a fresh argument, an event and a callback.
void compile_and_run(const Session& session, const Load& load, int first = 0) {
  on_all_threads([&](int thread) {
    for (int number = first + thread; number < first + load.compilations; number += kThreads) {
      const int step = 2 + number % load.steps;
      const Loaded program = session.compile(stepping_program(number, step));
      Buffer total = session.upload({0, static_cast<float>(thread)});
      std::future<Status> done;
      for (int call = 0; call < load.calls_each; ++call) {
        total = execute(program, {total, session.upload({1, 2})});
        done = when_ready(ready_event(total));
      }
      EXPECT_EQ(done.get(), Status());
      const auto added = static_cast<float>(step * load.calls_each);
      ASSERT_EQ(download(total), (Floats{added, thread + 2 * added})) << "program " << number;
    }
  });
}

TEST(Threads, CompileAndRunAtOnce) {
  const Session own;  // So that no kernel is loaded yet.
  compile_and_run(own, {.compilations = 3 * kThreads, .calls_each = 20, .steps = 3});
}

TEST(Threads, ShareAnExecutableAnArgumentAndAnEvent) {
  const Session& session = shared_session();
  const Loaded add = session.compile(kAddInPlace);
  const Executable executable = executable_of(add);
  const Buffer shared = session.upload({1, 2});
  const Event ready = ready_event(shared);
  on_all_threads([&](int thread) {
    Buffer total = session.upload({0, static_cast<float>(thread)});
    for (int call = 0; call < 100; ++call) {
      total = execute(add, {total, shared});
      EXPECT_EQ(await(ready), Status());
      EXPECT_EQ(CALL(Buffer_Dimensions, .buffer = shared).dims[0], 2);
      EXPECT_EQ(CALL(Executable_OutputElementTypes, .executable = executable).num_output_types, 1);
    }
    EXPECT_EQ(download(total), (Floats{100, thread + 200.f}));
  });
}

TEST(Threads, OnlyOneCanDonateABuffer) {
  const Session& session = shared_session();
  const Loaded add = session.compile(kAddInPlace);
  const Buffer b = session.upload({10, 20});
  for (int round = 0; round < 20; ++round) {
    const Buffer a = session.upload({1, 2});
    std::atomic<int> winners = 0;
    on_all_threads([&](int) {
      const Call call = try_execute(add, {a, b});
      if (!call.outcome().ok()) return;
      ++winners;
      EXPECT_EQ(download(call.results[0]), (Floats{11, 22}));
    });
    EXPECT_EQ(winners, 1);
  }
}

TEST(Threads, OpenAndCloseClientsAtOnce) {
  on_all_threads([](int thread) {
    const Floats values = {static_cast<float>(thread)};
    EXPECT_EQ(download(Session().upload(values)), values);
  });
}

struct Footprint {
  int64_t heap, resident, device, device_pool;
};

// A sanitizer has its own allocator, which also keeps freed memory resident.
const auto sanitizer_heap_bytes =
    reinterpret_cast<size_t (*)()>(dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes"));

Footprint footprint(const Session& session) {
  download(session.upload({0}));  // By its end, earlier work has let go of what it held.
  const auto device = TRY(Device_MemoryStats, .device = session.device);
  is_offered(device.status);
  const int64_t pool = device.pool_bytes_is_set ? device.pool_bytes : 0;
  if (sanitizer_heap_bytes) return {static_cast<int64_t>(sanitizer_heap_bytes()), 0, device.bytes_in_use, pool};

  malloc_trim(0);
  const struct mallinfo2 heap = mallinfo2();
  int64_t pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  return {static_cast<int64_t>(heap.uordblks + heap.hblkhd), resident_pages * sysconf(_SC_PAGESIZE),
          device.bytes_in_use, pool};
}

std::ostream& operator<<(std::ostream& stream, const Footprint& bytes) {
  return stream << "heap " << bytes.heap << ", resident " << bytes.resident << ", device " << bytes.device
                << " of a pool of " << bytes.device_pool << " bytes";
}

// The first half fills the caches. At full length every program has a new kernel, so they must also drop old ones.
TEST(Endurance, MemoryStaysFlat) {
  const Load load = settings.is_full ? Load{2200, 50, 1 << 20} : Load{400, 50, 3};
  const Session own;
  // A ring of staging memory becomes resident only as transfers go round it.
  for (int piece = 0; piece < 128; ++piece) download(own.upload(Floats(1 << 16)));
  compile_and_run(own, load);
  const Footprint before = footprint(own);
  compile_and_run(own, load, load.compilations);
  const Footprint after = footprint(own);
  std::cout << "Before: " << before << "\nAfter " << load.compilations << " compilations and "
            << load.compilations * load.calls_each << " calls: " << after << '\n';

  // The smallest allocation, lost in each call, would come to twice this.
  EXPECT_LT(after.heap - before.heap, 16 * load.compilations * load.calls_each);
  EXPECT_LT(after.resident - before.resident, 16 << 20);
  EXPECT_LE(after.device, before.device);
  EXPECT_LE(after.device_pool, before.device_pool);
}

}  // namespace
}  // namespace conformance
