#include <cstdlib>
#include <thread>

#include "tests/runtime/executor_fixture.h"

namespace pumice {
namespace {

std::shared_ptr<Plan> increment(int64_t words) {
  PlanBuilder plan;
  const Slice in = plan.parameter(words);
  return plan.build({plan.add(in, plan.result(words), 1)});
}

std::shared_ptr<Plan> increment_in_place(int64_t words) {
  PlanBuilder plan;
  const Slice state = plan.donated(words);
  plan.parameter(words);
  return plan.build({plan.add(state, state, 1)});
}

std::shared_ptr<Plan> endless_loop() {
  PlanBuilder plan;
  const Slice state = plan.donated(1), predicate = plan.arena(1);
  return plan.build({loop(predicate, plan.is_less(state, predicate, 1), plan.add(state, state, 0))});
}

TEST_P(ExecutorTest, T1CallsShareOneRecordingWhereverTheirBuffersAre) {
  const Executable executable(device(), increment(100));
  std::vector<Execution> calls;
  for (uint32_t i = 0; i < 50; ++i) calls.push_back(call(executable, {upload(counting(100, i)).get()}));
  for (uint32_t i = 0; i < 50; ++i) EXPECT_EQ(download(*calls[i].results[0]), counting(100, i + 1));
  EXPECT_EQ(spy->loads, 1);
  EXPECT_EQ(spy->recorded_commands, 1);
  EXPECT_EQ(spy->device_blocks, 1);
}

TEST_P(ExecutorTest, T1ManyThreadsExecuteAtOnce) {
  const Executable executable(device(), increment(64));
  std::vector<std::jthread> threads;
  for (uint32_t first = 0; first < 4000; first += 1000) {
    threads.emplace_back([&, first] {
      auto state = upload(counting(64, first));
      for (int i = 0; i < 50; ++i) state = std::move(call(executable, {state.get()}).results[0]);
      EXPECT_EQ(download(*state), counting(64, first + 50));
    });
  }
}

TEST_P(ExecutorTest, T2ASequenceRunsInOrderThroughConstantsAndArenas) {
  PlanBuilder plan;
  plan.parameter(0);
  const Slice constant = plan.constant({10, 20}), temporary = plan.arena(8);
  std::vector<Thunk> thunks{plan.add(constant, temporary, 1)};
  thunks.resize(1200, plan.map("store32(ARGUMENT(1), i, load32(ARGUMENT(0), i) * 3u)", temporary, temporary, 2));
  thunks.push_back(plan.add(temporary, plan.result(2), 5));
  uint32_t factor = 1;
  for (int i = 1; i < 1200; ++i) factor *= 3;
  EXPECT_EQ(run(plan.build(thunks), {}), (Words{11 * factor + 5, 21 * factor + 5}));
}

TEST_P(ExecutorTest, T2AKernelThatDoesNotCompileIsNamed) {
  PlanBuilder plan;
  const Slice state = plan.donated(1);
  const auto broken = plan.build({plan.add(state, state, 1), plan.map("no such thing", state, state, 1)});
  EXPECT_TRUE(is_error(outcome_of([&] { run(broken, {0}); }), Code::kInternal, "kernel k1"));
}

TEST_P(ExecutorTest, NoCallWaitsForTheDevice) {
  spy->may_end = Event();
  auto executable = std::make_unique<Executable>(device(), increment(1));
  Execution execution = call(*executable, {upload({41}).get()});
  uint32_t word = 0;
  const Event downloaded = device().download(*execution.results[0], &word);
  execution.results.clear();
  executable.reset();
  EXPECT_FALSE(execution.done.is_ready());
  spy->may_end.fire();
  EXPECT_FALSE(downloaded.wait());
  EXPECT_EQ(word, 42);
}

TEST_P(ExecutorTest, ABriefCallWakesNoThreadWhileTheDeviceIsIdle) {
  const Executable executable(device(), increment(1));
  auto state = upload({0});
  int in_caller = 0;
  for (uint32_t calls = 1; calls <= 200; ++calls) {
    state = std::move(call(executable, {state.get()}).results[0]);
    in_caller += spy->was_last_submitted_here();
    ASSERT_EQ(download(*state), Words{calls});
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  EXPECT_GT(in_caller, 1);
}

TEST_P(ExecutorTest, BriefCallsOfSeveralThreadsKeepTheirOrders) {
  const Executable executable(device(), increment(1));
  std::vector<std::jthread> callers;
  for (uint32_t first = 0; first < 4000; first += 1000) {
    callers.emplace_back([&, first] {
      auto state = upload({first});
      for (uint32_t calls = 1; calls <= 100; ++calls) {
        state = std::move(call(executable, {state.get()}).results[0]);
        if (calls % 3 != 0) continue;
        EXPECT_EQ(download(*state), Words{first + calls});
        std::this_thread::sleep_for(std::chrono::microseconds(500));
      }
    });
  }
}

TEST_P(ExecutorTest, ALoopThatNeverWaitsDoesNotPileUpMemory) {
  constexpr int64_t kWords = 4096;
  options.check = false;
  const Executable executable(device(), increment(kWords));
  auto state = upload(counting(kWords));
  for (int i = 0; i < 1000; ++i) state = std::move(call(executable, {state.get()}).results[0]);
  EXPECT_EQ(download(*state), counting(kWords, 1000));
  EXPECT_LT(device().memory_stats().peak_bytes_in_use, 4 * kWords * 4);
}

TEST_P(ExecutorTest, DonationReusesMemoryAfterEarlierReaders) {
  const Executable executable(device(), increment_in_place(10'000));
  const auto donor = upload(counting(10'000)), other = upload(counting(10'000));
  Words before(10'000);
  device().download(*donor, before.data());
  const Execution execution = call(executable, {donor.get(), other.get()});
  EXPECT_TRUE(donor->is_deleted());
  EXPECT_EQ(download(*execution.results[0]), counting(10'000, 1));
  EXPECT_EQ(before, counting(10'000));
  EXPECT_LT(device().memory_stats().peak_bytes_in_use, 3 * 40'000);
}

TEST_P(ExecutorTest, AKeptArgumentIsCopiedAndNotDonated) {
  const auto kept = upload({1});
  const Execution execution =
      Executable(device(), increment_in_place(1)).execute(std::vector{kept.get(), kept.get()}, Dims{0});
  EXPECT_EQ(download(*execution.results[0]), Words{2});
  EXPECT_EQ(download(*kept), Words{1});
}

TEST_P(ExecutorTest, BadArgumentsAreRefusedAndNothingIsDonated) {
  const Executable executable(device(), increment_in_place(1));
  const auto good = upload({1}), wide = upload({1, 2}), deleted = upload({1});
  deleted->erase();
  Device other(found.open(), options);
  const auto foreign = other.copy(*good);
  const auto refusal = [&](const std::vector<Buffer*>& arguments, std::string_view text) {
    return is_error(outcome_of([&] { call(executable, arguments); }), Code::kInvalidArgument, text);
  };
  EXPECT_TRUE(refusal({good.get()}, "takes 2 arguments"));
  EXPECT_TRUE(refusal({good.get(), wide.get()}, "tensor<2xui32>"));
  EXPECT_TRUE(refusal({good.get(), deleted.get()}, "deleted"));
  EXPECT_TRUE(refusal({good.get(), foreign.get()}, "another device"));
  EXPECT_TRUE(refusal({good.get(), good.get()}, "also passed"));
  EXPECT_FALSE(good->is_deleted());
}

TEST_P(ExecutorTest, ExhaustedMemoryFailsDependentResultsAndTheNextCallWorks) {
  options.memory_limit_bytes = 8 << 20;
  PlanBuilder greedy;
  greedy.result(1);
  greedy.arena(16 << 20);
  const Executable next(device(), increment(1));
  const Execution failed = call(Executable(device(), greedy.build({})), {});
  const Execution dependent = call(next, {failed.results[0].get()});
  Device other(found.open(), options);
  const auto copy = other.copy(*dependent.results[0]);
  for (const Event& event : {failed.done, dependent.results[0]->ready(), copy->ready()}) {
    EXPECT_TRUE(is_error(event.wait(), Code::kResourceExhausted, "cannot allocate 16.00 MiB"));
  }
  EXPECT_EQ(download(*call(next, {upload({1}).get()}).results[0]), Words{2});
}

TEST_P(ExecutorTest, ALostDeviceFailsEveryLaterEvent) {
  spy->is_lost = true;
  EXPECT_TRUE(is_error(outcome_of([&] { run(increment(1), {1}); }), Code::kUnavailable, "lost"));
  spy->is_lost = false;
  EXPECT_TRUE(is_error(upload({1})->ready().wait(), Code::kUnavailable, "lost"));
  EXPECT_TRUE(is_error(outcome_of([&] { run(increment(1), {1}); }), Code::kUnavailable, "lost"));
}

TEST_P(ExecutorTest, ClosingCancelsEndlessWorkAndBuffersOutliveTheDevice) {
  const Executable executable(device(), endless_loop());
  const auto survivor = upload({1});
  const Execution execution = call(executable, {upload({0}).get()});
  spy->wait_until_looping();
  opened.reset();
  spy.reset();
  EXPECT_TRUE(is_error(execution.done.wait(), Code::kCancelled, "closed"));
}

TEST_P(ExecutorTest, TheProcessExitsCleanlyWithWorkInFlight) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("LSAN_OPTIONS", "detect_leaks=0", 1);  // For the child, which leaves its device open.
  const auto exit_while_working = [&] {
    call(Executable(device(), endless_loop()), {upload({0}).get()});
    spy->wait_until_looping();
    std::exit(0);
  };
  EXPECT_EXIT(exit_while_working(), testing::ExitedWithCode(0), "");
}

TEST_P(ExecutorTest, CheckFindsAWritePastABuffer) {
  PlanBuilder plan;
  const Slice in = plan.parameter(3);
  const Thunk overrun = plan.map("store32(ARGUMENT(1), i, 0u)", in, plan.result(3), 4);
  EXPECT_TRUE(is_error(outcome_of([&] { run(plan.build({overrun}), {1, 2, 3}); }), Code::kInternal, "wrote past"));
}

TEST_P(ExecutorTest, CheckPoisonsMemoryThatNothingWrote) {
  PlanBuilder plan;
  plan.parameter(0);
  const Slice unwritten = plan.arena(8);
  EXPECT_EQ(run(plan.build({plan.add(unwritten, plan.result(2), 0)}), {}), (Words{0xffffffff, 0xffffffff}));
}

TEST_P(ExecutorTest, ALaunchIsCutByWorkIntoSubmissions) {
  const int64_t words = 10 * spy->info().compute_units * kTestGroupSize;
  PlanBuilder plan;
  const Slice state = plan.donated(words);
  const Thunk heavy = with_work(plan.add(state, state, 1), 10 * spy->limits().submission_work);
  EXPECT_EQ(run(plan.build({heavy}), counting(words)), counting(words, 1));
  EXPECT_EQ(spy->recorded_commands, 10);
  EXPECT_GE(spy->submissions, 10);
}

}  // namespace
}  // namespace pumice
