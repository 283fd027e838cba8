// What only the CUDA executor has to get right. tests/runtime has the suite that both executors pass.
#include <unistd.h>

#include <bit>
#include <set>

#include "backend_cuda/context.h"
#include "backend_cuda/devices.h"
#include "runtime/executable.h"
#include "runtime/profile/request.h"
#include "tests/cuda/standin_fixture.h"
#include "tests/runtime/plans.h"

namespace pumice {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kOutOfMemory = 2, kUnknownError = 999;

class CudaExecutorTest : public OnStandin {
 protected:
  ~CudaExecutorTest() override { std::filesystem::remove_all(options_.cache_directory); }

  std::unique_ptr<Device> open(int card = 0) {
    const Discovery discovery = cuda::find_devices();
    if (!discovery.problem.empty()) fail(Code::kUnavailable, "{}", discovery.problem);
    const FoundDevice& found = discovery.devices.at(card);
    if (!found.problem.empty()) fail(Code::kUnavailable, "{}", found.problem);
    return std::make_unique<Device>(found.open(), options_);
  }

  const DeviceOptions options_{.check = true,
                               .staging_bytes = 1 << 16,
                               .cache_directory = fmt::format("{}pumice-cuda-test-{}", testing::TempDir(), getpid())};
};

std::unique_ptr<Buffer> upload(Device& device, uint32_t word) {
  return device.upload({&word, {DType::kU32, {1}}}).buffer;
}

uint32_t download(const Buffer& buffer) {
  uint32_t word = 0;
  if (const Outcome failure = buffer.device().download(buffer, &word).wait()) throw Error(*failure);
  return word;
}

std::unique_ptr<Buffer> call(const std::shared_ptr<const Plan>& plan, Buffer& argument) {
  return std::move(Executable(argument.device(), plan).execute(std::vector{&argument}).results[0]);
}

std::shared_ptr<Plan> increment(int64_t arena_bytes = 4) {
  PlanBuilder plan;
  const Slice in = plan.parameter(1);
  plan.arena(arena_bytes);
  return plan.build({plan.add(in, plan.result(1), 1)});
}

// Adds 3 to an odd number and 1 to an even one, until it has reached 10.
std::shared_ptr<Plan> branch_in_a_loop() {
  PlanBuilder plan;
  const Slice state = plan.donated(1), predicate = plan.arena(1);
  const Thunk step = choose(predicate, {plan.add(state, state, 3), plan.add(state, state, 1)});
  return plan.build(
      {loop(predicate, plan.is_less(state, predicate, 10), sequence({plan.is_odd(state, predicate), step}))});
}

// Squares a float through cuBLASLt. Its own kernel would give 7.
std::shared_ptr<Plan> library_square(DType dtype = DType::kF32) {
  PlanBuilder plan;
  const Slice in = plan.parameter(1);
  Thunk thunk = plan.map("store32(ARGUMENT(1), i, 7u)", in, plan.result(1), 1);
  auto& launch = std::get<LaunchThunk>(thunk.step);
  launch.arguments.push_back({plan.arena(512), Access::kWrite});
  const PlainMatmul::Operand operand{.lines = 1, .pitch = 1, .argument = 0};
  launch.plain_matmul = {.input = dtype,
                         .batches = 1,
                         .depth = 1,
                         .lhs = operand,
                         .rhs = operand,
                         .result_argument = 1,
                         .workspace_argument = 2};
  return plan.build({thunk});
}

std::unique_ptr<Buffer> timed_increment(Buffer& argument) {
  const std::shared_ptr<Plan> plan = increment();
  plan->slots = {{.category = "computation"}};
  std::get<SequenceThunk>(plan->root.step).children[0].slot = 0;
  const Executable executable(argument.device(), plan);
  return std::move(executable.execute(std::vector{&argument}, {}, std::make_shared<ProfileRequest>()).results[0]);
}

TEST_F(CudaExecutorTest, NoContextIsMadeBeforeFirstUse) {
  const auto device = open();
  EXPECT_EQ(device->memory_stats().bytes_in_use, 0);
  EXPECT_THAT(standin::live_objects(), IsEmpty());
  EXPECT_EQ(download(*upload(*device, 7)), 7);
  EXPECT_THAT(standin::live_objects(), Contains("context"));
  EXPECT_LE(standin::allocated_bytes(0), 4 << 20);
}

TEST_F(CudaExecutorTest, AProductThatTheLibraryDeclinesRunsItsOwnKernel) {
  const auto device = open();
  EXPECT_EQ(download(*call(library_square(DType::kF16), *upload(*device, 3))), 7);
}

TEST_F(CudaExecutorTest, EachCardRunsItsOwnBinariesAndAnUnusedOneIsLeftAlone) {
  pose("CUDA_STANDIN_CARDS", "75,90,120");
  const auto first = open(0), unused = open(1), last = open(2);
  EXPECT_EQ(first->info().cuda_architecture, 75);
  EXPECT_EQ(last->info().cuda_architecture, 120);
  const auto there = last->copy(*call(increment(), *upload(*first, 0)));
  EXPECT_EQ(download(*first->copy(*call(branch_in_a_loop(), *call(increment(), *there)))), 10);
  EXPECT_THAT(standin::live_objects(), Contains("context").Times(2));
  EXPECT_EQ(standin::allocated_bytes(1), 0);
}

TEST_F(CudaExecutorTest, AnUnsupportedCardSaysWhatToDoAndTheOthersWork) {
  pose("CUDA_STANDIN_CARDS", "35,90");
  EXPECT_THAT(cuda::find_devices().devices.at(0).problem, AllOf(HasSubstr("sm_35"), HasSubstr("use the Vulkan")));
  EXPECT_EQ(download(*upload(*open(1), 7)), 7);
}

TEST_F(CudaExecutorTest, TheHostsOwnContextStaysCurrentAndAlive) {
  pose("CUDA_STANDIN_CARDS", "90,90");
  for (const int hosts_card : {0, 1}) {
    const cuda::Context context(hosts_card);
    const cuda::Current current(context);
    cuda::OwnedDeviceMemory memory(context);
    PUMICE_CUDA_CALL(cuMemAlloc_v2, memory.out(), 100);
    EXPECT_EQ(download(*call(increment(), *upload(*open(0), 1))), 2);
    EXPECT_EQ(standin::allocated_bytes(hosts_card), 100);
    cuda::ContextHandle top = nullptr;
    PUMICE_CUDA_CALL(cuCtxPopCurrent_v2, &top);
    EXPECT_EQ(top, context.handle());
    PUMICE_CUDA_CALL(cuCtxPushCurrent_v2, top);
  }
}

TEST_F(CudaExecutorTest, MemoryThatAnotherLibraryHoldsGivesAnErrorUntilItIsFree) {
  pose("CUDA_STANDIN_MEBIBYTES", "64");
  const auto device = open();
  const auto argument = upload(*device, 1);
  const cuda::Context context(0);
  {
    const cuda::Current current(context);
    cuda::OwnedDeviceMemory memory(context);
    PUMICE_CUDA_CALL(cuMemAlloc_v2, memory.out(), 40 << 20);
    const Outcome failure = call(increment(32 << 20), *argument)->ready().wait();
    ASSERT_TRUE(failure);
    EXPECT_EQ(failure->code(), Code::kResourceExhausted);
    EXPECT_THAT(failure->what(), AllOf(HasSubstr("32.00 MiB"), HasSubstr("other programs")));
  }
  EXPECT_EQ(download(*call(increment(32 << 20), *argument)), 2);
}

TEST_F(CudaExecutorTest, AFaultOnTheCardReachesEveryLaterResult) {
  PlanBuilder plan;
  const Slice state = plan.donated(1);
  const auto wild = plan.build({plan.map("store32(ARGUMENT(1), value, 0u)", state, state, 1, 1 << 30)});
  const auto device = open();
  for (const Outcome& failure : {outcome_of([&] { download(*call(wild, *upload(*device, 0))); }),
                                 outcome_of([&] { download(*upload(*device, 0)); })}) {
    ASSERT_TRUE(failure);
    EXPECT_THAT(failure->what(), HasSubstr("illegal memory access"));
  }
  EXPECT_THAT(standin::take_mistakes(), testing::ElementsAre(HasSubstr("outside every allocation")));
}

TEST_F(CudaExecutorTest, EachCallFailingInTurnGivesAnErrorOrTheResultAndLeaksNothing) {
  const auto work = [&] {
    const auto device = open();
    EXPECT_EQ(download(*call(branch_in_a_loop(), *call(increment(), *upload(*device, 2)))), 10);
    const auto three = timed_increment(*upload(*device, std::bit_cast<uint32_t>(3.0f) - 1));
    EXPECT_EQ(std::bit_cast<float>(download(*call(library_square(), *three))), 9.0f);
  };
  cuda::driver();  // It starts once in a process. tests/python/test_cuda.py has those failures.
  standin::take_call_counts();
  work();
  const std::map<std::string, int> counts = standin::take_call_counts();
  for (const char* function : {"cuLaunchKernel", "cuGraphAddNode_v2", "cuEventElapsedTime", "cublasLtMatmul"}) {
    ASSERT_TRUE(counts.contains(function)) << function;
  }

  for (const auto& [function, count] : counts) {
    std::set<std::pair<int, int>> failures{{1, kOutOfMemory}};
    for (const int nth : {1, 2, 3, count / 2, count - 1, count})
      failures.emplace(std::clamp(nth, 1, count), kUnknownError);
    for (const auto& [nth, result] : failures) {
      SCOPED_TRACE(fmt::format("call {} of {} gives {}", nth, function, result));
      standin::plan_failure(function, nth, result);
      const Outcome outcome = outcome_of(work);
      standin::cancel_failure();
      ASSERT_THAT(standin::live_objects(), IsEmpty());
      const std::vector<std::string> mistakes = standin::take_mistakes();
      // After this failure the executor lets its next call fail.
      if (function == "cuCtxPushCurrent_v2") continue;
      EXPECT_THAT(mistakes, IsEmpty());
      if (!outcome) continue;
      const bool names_cause =
          std::string(outcome->what()).find(function.substr(0, function.find('_'))) != std::string::npos;
      EXPECT_TRUE(names_cause || outcome->code() == Code::kResourceExhausted) << outcome->what();
    }
  }
}

}  // namespace
}  // namespace pumice
