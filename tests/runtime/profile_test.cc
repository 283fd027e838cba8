// The profile's rules, and the measuring of a device.
#include <gmock/gmock.h>

#include <chrono>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "backend_vulkan/recording.h"
#include "compiler/compile.h"
#include "graph/read.h"
#include "runtime/profile/observer.h"
#include "runtime/profile/trace.h"
#include "runtime/system.h"
#include "tests/runtime/executor_fixture.h"

namespace pumice {
namespace {

using testing::HasSubstr;
using testing::Not;

// Counts the argument down to 0 and doubles a sum in each round. Then only the first branch runs where it was above 0.
constexpr auto kLoopThenConditional = R"(
  func.func @main(%given: tensor<1xui32>) -> tensor<ui32> {
    %n = stablehlo.reshape %given : (tensor<1xui32>) -> tensor<ui32>
    %zero = stablehlo.constant dense<0> : tensor<ui32>
    %one = stablehlo.constant dense<1> : tensor<ui32>
    %loop:2 = stablehlo.while(%i = %n, %sum = %one) : tensor<ui32>, tensor<ui32>
    cond {
      %more = stablehlo.compare GT, %i, %zero : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = stablehlo.subtract %i, %one : tensor<ui32>
      %twice = stablehlo.add %sum, %sum : tensor<ui32>
      stablehlo.return %next, %twice : tensor<ui32>, tensor<ui32>
    }
    %ran = stablehlo.compare GT, %n, %zero : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
    %result = "stablehlo.if"(%ran) ({
      %square = stablehlo.multiply %loop#1, %loop#1 : tensor<ui32>
      stablehlo.return %square : tensor<ui32>
    }, {
      %flipped = stablehlo.not %loop#1 : tensor<ui32>
      stablehlo.return %flipped : tensor<ui32>
    }) : (tensor<i1>) -> tensor<ui32>
    return %result : tensor<ui32>
  })";

constexpr auto kDenseLayer = R"(
  func.func @main(%x: tensor<8x16xbf16>, %w: tensor<16x4xbf16>) -> tensor<8x4xbf16> {
    %dot = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
        : (tensor<8x16xbf16>, tensor<16x4xbf16>) -> tensor<8x4xbf16> loc("model.py":12:3)
    %y = stablehlo.tanh %dot : tensor<8x4xbf16>
    return %y : tensor<8x4xbf16>
  })";

std::shared_ptr<Plan> plan_of(std::string_view text, const DeviceInfo& device = device_for_target("vulkan")) {
  Module module = read_module(text);
  return std::make_shared<Plan>(compile(module, device));
}

int slot_named(const Plan& plan, std::string_view prefix, int skipped = 0) {
  for (int index = 0; index < plan.slots.size(); ++index) {
    if (plan.slots[index].name.starts_with(prefix) && skipped-- == 0) return index;
  }
  fail(Code::kNotFound, "no slot is named {}", prefix);
}

// A plan whose slots are: 0 the body, 1 its one launch, 2 the entry, 3 the loop.
std::shared_ptr<Plan> counted_loop(int64_t steps) {
  PlanBuilder builder;
  const Slice state = builder.donated(1);
  Thunk loop = repeat(steps, {SequenceThunk{{{builder.add(state, state, 1).step, 1}}}, 0});
  loop.slot = 3;
  std::shared_ptr<Plan> plan = builder.build({loop});
  plan->root.slot = 2;
  plan->slots = {{.name = "body", .category = "computation", .parent = 3},
                 {.name = "add", .parent = 0, .launches = 1},
                 {.name = "entry", .category = "computation"},
                 {.name = "while", .parent = 2}};
  return plan;
}

struct Profiled {
  Words result;
  CallProfile profile;
};

template <typename Fixture>
class Profiling : public Fixture {
 protected:
  Profiled profile(const Executable& executable, uint32_t argument, ProfileRequest request = {}) {
    Profiled profiled;
    request.listeners.emplace_back([&](const CallProfile& call) { profiled.profile = call; });
    const std::unique_ptr<Buffer> buffer = this->upload({argument});
    const Execution execution =
        executable.execute(std::vector{buffer.get()}, {}, std::make_shared<const ProfileRequest>(std::move(request)));
    profiled.result = this->download(*execution.results[0]);
    return profiled;
  }
};

using ProfileTest = Profiling<ExecutorTest>;
INSTANTIATE_TEST_SUITE_P(All, ProfileTest, testing::ValuesIn(all_backends()), testing::PrintToStringParamName());

TEST_P(ProfileTest, P2P3ProfilingChangesNeitherTheKernelsNorTheResults) {
  const Executable executable(device(), plan_of(kLoopThenConditional, device().info()));
  const int loads = spy->loads;
  for (const auto& [rounds, result] : {std::pair{3u, 64u}, {0u, ~1u}, {5u, 1024u}}) {
    EXPECT_EQ(profile(executable, rounds).result, Words{result});
    EXPECT_EQ(download(*call(executable, {upload({rounds}).get()}).results[0]), Words{result});
  }
  EXPECT_EQ(spy->loads, loads);
}

TEST_P(ProfileTest, P4TheDeviceCountsNanosecondsThatFitWithinTheCall) {
  const Executable executable(device(), counted_loop(300));
  const auto start = std::chrono::steady_clock::now();
  const auto [result, call] = profile(executable, 0, {.max_launches = 1000});
  const std::chrono::nanoseconds wall_time = std::chrono::steady_clock::now() - start;
  EXPECT_EQ(result, Words{300});
  EXPECT_EQ(call.counters.executions, (std::vector<int64_t>{300, 300, 1, 1}));
  EXPECT_GT(call.counters.nanoseconds[1], 300 * 20);  // No device launches a kernel in less.
  EXPECT_LT(call.counters.nanoseconds[2], wall_time.count());
  ASSERT_EQ(call.launches.size(), 300);
  for (size_t i = 1; i < call.launches.size(); ++i)
    EXPECT_GE(call.launches[i].span.start, call.launches[i - 1].span.end);
}

TEST_P(ProfileTest, P5AConditionalCoversItsPredicateAndTheTakenBranchAndTheOtherStaysZero) {
  const std::shared_ptr<Plan> plan = plan_of(kLoopThenConditional, device().info());
  const Executable executable(device(), plan);
  for (const uint32_t rounds : {4, 0}) {
    const auto [runs, time, executions] = profile(executable, rounds).profile.counters;
    const int taken = slot_named(*plan, "branch", rounds == 0), other = slot_named(*plan, "branch", rounds != 0);
    EXPECT_GT(time[taken], 0);
    EXPECT_GT(time[slot_named(*plan, "case")], time[taken]);
    EXPECT_EQ(executions[taken], 1);
    for (int index = 0; index < plan->slots.size(); ++index) {
      if (index != other && plan->slots[index].parent != other) continue;
      EXPECT_EQ(time[index], 0);
      EXPECT_EQ(executions[index], 0);
    }
    EXPECT_EQ(executions[slot_named(*plan, "subtract")], rounds);
    EXPECT_EQ(executions[slot_named(*plan, "condition")], rounds + 1);
    EXPECT_EQ(time[slot_named(*plan, "body")] > 0, rounds > 0);
  }
}

// Where the executor has no library, the kernel runs in its place.
TEST_P(ProfileTest, ALibraryCallIsTimedLikeALaunch) {
  const std::shared_ptr<Plan> plan = counted_loop(3);
  Thunk& body = std::get<WhileThunk>(std::get<SequenceThunk>(plan->root.step).children[0].step).parts[1];
  auto& launch = std::get<LaunchThunk>(std::get<SequenceThunk>(body.step).children[0].step);
  for (const int64_t bytes : {4, 1 << 20}) {
    launch.arguments.push_back({{static_cast<int>(plan->allocations.size()), 0, bytes}, Access::kWrite});
    plan->allocations.push_back({Allocation::Kind::kArena, bytes});
  }
  const PlainMatmul::Operand scalar{.lines = 1, .along_k = true, .pitch = 1, .argument = 0};
  launch.plain_matmul = {
      .batches = 1, .depth = 1, .lhs = scalar, .rhs = scalar, .result_argument = 2, .workspace_argument = 3};
  const CallProfile call = profile(Executable(device(), plan), 0).profile;
  EXPECT_EQ(call.launch_count, 3);
  EXPECT_GT(call.counters.nanoseconds[1], 0);
}

TEST_P(ProfileTest, P8WithProfilingOffNoQueryIsMade) {
  ProfiledDevice profiled(device(), {});
  const std::shared_ptr<Plan> plan = plan_of(kLoopThenConditional, device().info());
  const Execution execution =
      Observer(profiled, plan, {}).execute(Executable(device(), plan), std::vector{upload({3}).get()}, {});
  EXPECT_EQ(download(*execution.results[0]), Words{64});
  EXPECT_EQ(spy->timed_commands, 0);
  EXPECT_EQ(spy->duration_reads, 0);
}

// Runs no timed recording, and says that each of its commands took `duration`.
class SteadyExecutor : public SpyExecutor {
 public:
  using SpyExecutor::SpyExecutor;

  double duration = 1000;

  std::unique_ptr<Recording> record_timed(const Commands& commands, DeviceAddress) override {
    timed_commands += std::ssize(commands);
    return std::make_unique<Pretended>(commands.size());
  }
  std::vector<double> read_durations(const Recording& recording) override {
    return std::vector(static_cast<const Pretended&>(recording).commands, duration);
  }
  void replay(const Recording& recording) override {
    if (!dynamic_cast<const Pretended*>(&recording)) SpyExecutor::replay(recording);
  }

 private:
  struct Pretended : Recording {
    explicit Pretended(size_t count) : commands(count) {}
    size_t commands;
  };
};

class SteadyProfile : public Profiling<DeviceFixture> {
 protected:
  void SetUp() override {
    open(find_validated_vulkan(false));
    spy = steady = std::make_shared<SteadyExecutor>(spy);
  }

  std::shared_ptr<SteadyExecutor> steady;
};

TEST_F(SteadyProfile, P4ALoopOf100000StepsAddsUpWithFewTimestamps) {
  const CallProfile call = profile(Executable(device(), counted_loop(100'000)), 0).profile;
  EXPECT_EQ(call.counters.nanoseconds, std::vector<int64_t>(4, 100'000'000));
  EXPECT_EQ(call.counters.executions[1], 100'000);
  EXPECT_LE(spy->timed_commands, 256);
  EXPECT_TRUE(call.launches.empty());
}

TEST_F(SteadyProfile, ALoopThatIsOneKernelIsChargedToTheLoop) {
  const std::shared_ptr<Plan> plan = counted_loop(10);
  Thunk& loop = std::get<SequenceThunk>(plan->root.step).children[0];
  const Thunk kernel = nested_thunks(std::get<WhileThunk>(loop.step).body())->front();
  loop.step = kernel.step;
  EXPECT_EQ(profile(Executable(device(), plan), 0).profile.counters.nanoseconds,
            (std::vector<int64_t>{0, 0, 1000, 1000}));
}

TEST_F(SteadyProfile, CountersLeaveOutWhatTimestampsAddButKeepTheShortestLaunch) {
  const Executable executable(device(), counted_loop(1));
  const auto counted = [&](TimestampCost cost) {
    return profile(executable, 0, {.timestamp_cost = cost}).profile.counters.nanoseconds[1];
  };
  EXPECT_EQ(counted({.added_to_launch = 300, .shortest_launch = 200}), 700);
  EXPECT_EQ(counted({.added_to_launch = 900, .shortest_launch = 200}), 200);
  EXPECT_EQ(counted({.added_to_launch = 900, .shortest_launch = 5000}), 1000);
}

TEST_F(SteadyProfile, P8EachDeviceHasItsOwnCounters) {
  const auto slower = std::make_shared<SteadyExecutor>(found.open());
  slower->duration = 5000;
  Device second(slower, options);
  const std::shared_ptr<Plan> plan = counted_loop(2);
  std::vector<int64_t> totals;
  for (Device* each : {&device(), &second}) {
    const ProfileRequest request{{[&](const CallProfile& call) { totals.push_back(call.counters.nanoseconds[2]); }}};
    const std::unique_ptr<Buffer> argument = each->copy(*upload({0}));
    Executable(*each, plan)
        .execute(std::vector{argument.get()}, {}, std::make_shared<ProfileRequest>(request))
        .done.wait();
  }
  EXPECT_EQ(totals, (std::vector<int64_t>{2000, 10000}));
}

TEST_F(SteadyProfile, ADeviceWithNoTimestampsSaysSoAndStillRunsUnderATrace) {
  spy->claimed_limits.has_timestamps = false;
  ProfiledDevice profiled(device(), {});
  EXPECT_TRUE(is_error(outcome_of([&] { profiled.calibration(); }), Code::kUnimplemented, "has no timestamps"));

  const auto trace = std::make_shared<Trace>();
  trace->start();
  const std::shared_ptr<Plan> plan = counted_loop(3);
  const Execution execution =
      Observer(profiled, plan, {}).execute(Executable(device(), plan), std::vector{upload({1}).get()}, {});
  trace->stop();
  EXPECT_EQ(download(*execution.results[0]), Words{4});
  EXPECT_THAT(trace->xspace(), HasSubstr("has no timestamps"));
}

TEST_F(SteadyProfile, AFullTraceStopsGrowingAndSaysSo) {
  const std::shared_ptr<Plan> plan = counted_loop(1000);
  Trace trace(10);
  trace.add({}, plan, profile(Executable(device(), plan), 0, {.max_launches = trace.room()}).profile);
  EXPECT_EQ(trace.room(), 0);
  EXPECT_LT(trace.xspace().size(), 2000);
  EXPECT_THAT(trace.xspace(), HasSubstr("trace is full"));
}

TEST_F(SteadyProfile, RatesAreMeasuredOnceForADriverAndAgainWhereTheirFileIsDamaged) {
  options.rates_directory = std::filesystem::path(testing::TempDir()) / fmt::format("pumice-rates-{}", process_id());
  steady->duration = 1e8;  // So slow that the first size is also the last.
  const auto measures = [&](const std::string& driver) {
    const int before = spy->timed_commands;
    const PeakRates peak = ProfiledDevice(device(), {.driver = driver}).calibration().peak;
    EXPECT_DOUBLE_EQ(peak.bytes, 2 * 128 * 128 * 4 / 0.1);
    EXPECT_DOUBLE_EQ(peak.matmul_flops[std::ranges::find(kMatmulTypes, DType::kF32) - kMatmulTypes.begin()],
                     2 * 128 * 128 * 128 / 0.1);
    return spy->timed_commands > before;
  };
  EXPECT_TRUE(measures("old"));
  EXPECT_FALSE(measures("old"));
  for (const auto& entry : std::filesystem::recursive_directory_iterator(options.rates_directory)) {
    if (entry.is_regular_file()) std::ofstream(entry.path(), std::ios::app) << "]";
  }
  EXPECT_TRUE(measures("old"));
  EXPECT_TRUE(measures("new"));
  std::filesystem::remove_all(options.rates_directory);
}

TEST(Timestamps, P4TicksHaveAPeriodAndMayWrap) {
  EXPECT_EQ(vulkan::nanoseconds_between(100, 110, 64, 52.5), 525);
  EXPECT_EQ(vulkan::nanoseconds_between((uint64_t{1} << 36) - 4, 6, 36, 1), 10);
  EXPECT_EQ(vulkan::nanoseconds_between(110, 109, 36, 1), 0);
}

TEST(Slots, P1EachNamesItsParentAndOnlyTheEntryHasNone) {
  const std::shared_ptr<Plan> plan = plan_of(kLoopThenConditional);
  const auto parent = [&](std::string_view name) { return plan->slots[slot_named(*plan, name)].parent; };
  EXPECT_EQ(parent("subtract"), slot_named(*plan, "body"));
  EXPECT_EQ(parent("body"), slot_named(*plan, "while"));
  EXPECT_EQ(parent("branch"), slot_named(*plan, "case"));
  EXPECT_EQ(parent("while"), slot_named(*plan, "entry"));
  EXPECT_EQ(parent("entry"), -1);
  EXPECT_EQ(std::ranges::count(plan->slots, -1, &Slot::parent), 1);
}

constexpr PeakRates kPeak{.flops = 1e3, .matmul_flops = {1, 1, 2048}, .transcendentals = 64, .bytes = 1e6};

TEST(Slots, P2P6TheMainInstructionHasTheKernelsCostAndTheOthersNameIt) {
  const std::shared_ptr<Plan> plan = plan_of(kDenseLayer);
  const auto slots = nlohmann::json::parse(profile_document({plan, {}, kPeak}, zero_counters(*plan)))["slots"];
  EXPECT_EQ(slots[3], nlohmann::json::parse(R"json({
    "index": 3, "name": "dot_general.3", "long_name": "dot_general.3 = bf16[8,4] dot_general(bf16[8,16], bf16[16,4])",
    "category": "dot", "parent": 0, "charged_to": null, "scope": "", "file": "model.py", "line": 12, "launches": 1,
    "flops": 1024, "transcendentals": 32, "bytes_accessed": 448, "optimal_seconds": 1.0})json"));
  EXPECT_EQ(slots[4]["charged_to"], 3);
  EXPECT_EQ(slots[4]["transcendentals"], 0);
}

TEST(Slots, P2TheFingerprintTellsProgramsApartAndNotDevices) {
  const auto fingerprint = [](const std::shared_ptr<Plan>& plan) {
    return nlohmann::json::parse(profile_document({plan, {}, kPeak}, zero_counters(*plan)))["program"]["fingerprint"];
  };
  EXPECT_EQ(fingerprint(plan_of(kLoopThenConditional)), fingerprint(plan_of(kLoopThenConditional, cuda_device(90))));
  EXPECT_NE(fingerprint(plan_of(kLoopThenConditional)), fingerprint(plan_of(kDenseLayer)));
}

TEST(Printer, P6P7NeedsOnlyStaticDataLeavesOutIdleComputationsAndSortsByTime) {
  const std::shared_ptr<Plan> plan = plan_of(kLoopThenConditional);
  const std::string data = profile_document({plan, {}, kPeak}, zero_counters(*plan));
  std::vector<int64_t> time(plan->slots.size());
  for (const auto& [name, nanoseconds] : std::map<std::string, int64_t>{
           {"entry", 8000}, {"while", 2000}, {"case", 6000}, {"branch", 5000}, {"multiply", 5000}}) {
    time[slot_named(*plan, name)] = nanoseconds;
  }
  const std::string table = profile_table(data, time, {});
  EXPECT_THAT(table, testing::ContainsRegex("entry.*6.0  75.0% +case.*2.0  25.0% +while.*branch.*100.0% +multiply"));
  EXPECT_THAT(table, Not(HasSubstr("body")));
  EXPECT_THAT(table, Not(HasSubstr(plan->slots[slot_named(*plan, "branch", 1)].name)));
}

TEST(Printer, RefusesDataThatIsDamagedNewerOrOfAnotherProgram) {
  const std::shared_ptr<Plan> plan = plan_of(kDenseLayer);
  const std::string data = profile_document({plan, {}, kPeak}, zero_counters(*plan));
  const auto refusal = [](const std::string& text, size_t count) {
    return outcome_of([&] { profile_table(text, std::vector<int64_t>(count, 1), {}); });
  };
  const auto changed = [&](const std::string& where, int value) {
    auto document = nlohmann::json::parse(data);
    document[nlohmann::json::json_pointer(where)] = value;
    return document.dump();
  };
  const size_t count = plan->slots.size();
  EXPECT_TRUE(is_error(refusal(data.substr(0, 100), count), Code::kInvalidArgument, "damaged"));
  EXPECT_TRUE(is_error(refusal(changed("/slots/3/parent", 99), count), Code::kInvalidArgument, "damaged"));
  EXPECT_TRUE(is_error(refusal(changed("/slots/3/parent", -1), count), Code::kInvalidArgument, "damaged"));
  EXPECT_TRUE(is_error(refusal(changed("/version", 2), count), Code::kInvalidArgument, "version 2"));
  EXPECT_TRUE(is_error(refusal(data, count + 1), Code::kInvalidArgument, "counters were given"));
}

}  // namespace
}  // namespace pumice
