// The whole pipeline: the profile's layout, the thunk tree and the dumps.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "compiler/compile.h"
#include "compiler/slots.h"
#include "tests/analysis/program.h"

namespace pumice {
namespace {

Plan plan_for(std::string text, const DeviceInfo& device = device_for_target("vulkan")) {
  Module module = parse(std::move(text));
  return compile(module, device, {.verify_passes = true});
}

const std::vector<Thunk>& children(const Thunk& thunk) { return std::get<SequenceThunk>(thunk.step).children; }

int slot_named(const Plan& plan, std::string_view prefix) {
  const auto slot = std::ranges::find_if(plan.slots, [&](const Slot& s) { return s.name.starts_with(prefix); });
  if (slot == plan.slots.end()) fail(Code::kNotFound, "no slot is named {}", prefix);
  return static_cast<int>(slot - plan.slots.begin());
}

constexpr auto kConditionalInLoop = R"(
  func.func @main(%x: $V $TO(0), %n: $I $TO(1), %p: $B) -> ($V, $I) {
    %loop:2 = stablehlo.while(%s = %x, %i = %n) : $V, $I
    cond {
      %zero = stablehlo.constant dense<0> : $I
      %more = stablehlo.compare GT, %i, %zero : ($I, $I) -> $B
      stablehlo.return %more : $B
    } do {
      %case = "stablehlo.case"(%i) ({
        %a = stablehlo.abs %s : $V
        stablehlo.return %a : $V
      }, {
        stablehlo.return %s : $V
      }) : ($I) -> $V
      %one = stablehlo.constant dense<1> : $I
      %next = stablehlo.subtract %i, %one : $I
      stablehlo.return %case, %next : $V, $I
    }
    return %loop#0, %loop#1 : $V, $I
  })";

constexpr auto kDenseLayer = R"(
  func.func @main(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
    %product = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
        : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
    %result = call @activate(%product) : (tensor<32x32xf32>) -> tensor<32x32xf32>
    return %result : tensor<32x32xf32>
  }
  func.func private @activate(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
    %y = stablehlo.abs %x : tensor<32x32xf32>
    return %y : tensor<32x32xf32>
  })";

TEST(Profile, P1_ComputationsTakeSlotsInPostOrderWithNoHole) {
  Module module = parse(kConditionalInLoop);
  const std::vector<Slot> slots = assign_slots(module);
  const Instruction& loop = *module.entry->returned()[0].def;
  const Instruction& conditional = *loop.regions[1]->returned()[0].def;
  int next = 0;
  for (const Computation* computation : {loop.regions[0].get(), conditional.regions[0].get(),
                                         conditional.regions[1].get(), loop.regions[1].get(), module.entry.get()}) {
    EXPECT_EQ(slots.at(next).category, "computation");
    EXPECT_EQ(computation->slot, next++);
    for (const auto& instruction : computation->instructions) EXPECT_EQ(instruction->origin.slot, next++);
  }
  EXPECT_EQ(slots.size(), next);
  std::set<std::string> names;
  for (const Slot& slot : slots) EXPECT_TRUE(names.insert(slot.name).second) << slot.name;
}

TEST(Profile, P2_SlotsFollowInliningAndIgnoreTheDevice) {
  for (const DeviceInfo& device : {device_for_target("vulkan"), DeviceInfo{.family = KernelFamily::kCpu}}) {
    std::string names;
    for (const Slot& slot : plan_for(kDenseLayer, device).slots) names += slot.name + " ";
    EXPECT_EQ(names, "entry.0 parameter.1 dot_general.2 abs.3 return.4 ");
  }
}

TEST(Profile, P2_AKernelIsChargedToItsMainInstruction) {
  const Plan plan = plan_for(kDenseLayer);
  const int dot = slot_named(plan, "dot_general");
  EXPECT_EQ(plan.slots[dot].category, "dot");
  EXPECT_EQ(plan.slots[dot].charged_to, -1);
  EXPECT_EQ(plan.slots[slot_named(plan, "abs")].charged_to, dot);
  ASSERT_EQ(children(plan.root).size(), 1);
  EXPECT_EQ(children(plan.root)[0].slot, dot);
}

TEST(Thunks, TreeFollowsTheControlFlow) {
  const Plan plan = plan_for(kConditionalInLoop, {.wants_loop_kernels = false});
  EXPECT_EQ(plan.copies, 0);
  EXPECT_EQ(plan.root.slot, slot_named(plan, "entry"));
  ASSERT_EQ(children(plan.root).size(), 1);
  EXPECT_EQ(children(plan.root)[0].slot, slot_named(plan, "while"));

  const auto& loop = std::get<WhileThunk>(children(plan.root)[0].step);
  EXPECT_EQ(loop.trip_count, std::nullopt);
  ASSERT_EQ(children(loop.condition()).size(), 1);
  EXPECT_EQ(loop.predicate.bytes, 1);
  ASSERT_EQ(children(loop.body()).size(), 2);

  const auto& conditional = std::get<ConditionalThunk>(children(loop.body())[0].step);
  EXPECT_EQ(conditional.selector, (Slice{1, 0, 4}));
  ASSERT_EQ(conditional.branches.size(), 2);
  EXPECT_EQ(conditional.branches[0].slot, slot_named(plan, "branch"));
  ASSERT_EQ(children(conditional.branches[0]).size(), 1);
  EXPECT_TRUE(children(conditional.branches[1]).empty());
  for (const Argument& argument : std::get<LaunchThunk>(children(conditional.branches[0])[0].step).arguments) {
    EXPECT_EQ(argument.slice, (Slice{0, 0, kVectorBytes}));
  }
}

TEST(Thunks, T4_CountedLoopHasItsTripCountAndNoCondition) {
  const Plan plan = plan_for(R"(
    func.func @main(%x: $V) -> $V {
      %zero = stablehlo.constant dense<0> : $I
      %one = stablehlo.constant dense<1> : $I
      %limit = stablehlo.constant dense<100> : $I
      %loop:2 = stablehlo.while(%s = %x, %i = %zero) : $V, $I
      cond {
        %more = stablehlo.compare LT, %i, %limit : ($I, $I) -> $B
        stablehlo.return %more : $B
      } do {
        %t = stablehlo.sine %s : $V
        %next = stablehlo.add %i, %one : $I
        stablehlo.return %t, %next : $V, $I
      }
      return %loop#0 : $V
    })");
  const auto& loop = std::get<WhileThunk>(children(plan.root).back().step);
  EXPECT_EQ(loop.trip_count, 100);
  EXPECT_TRUE(children(loop.condition()).empty());
}

TEST(Thunks, T2_SeveralLaunchesOfOneInstructionAreASequenceWithScratch) {
  const Plan plan = plan_for(R"(
    func.func @main(%x: tensor<4000000xf32>) -> tensor<f32> {
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
          : (tensor<4000000xf32>, tensor<f32>) -> tensor<f32>
      return %sum : tensor<f32>
    })");
  ASSERT_EQ(children(plan.root).size(), 1);
  const Thunk& reduce = children(plan.root)[0];
  EXPECT_EQ(reduce.slot, slot_named(plan, "reduce"));
  EXPECT_GE(children(reduce).size(), 2);
  for (const Thunk& launch : children(reduce)) EXPECT_EQ(launch.slot, -1);
  EXPECT_GT(plan.memory.temp_bytes, 0);
}

TEST(Thunks, EqualKernelsAreKeptOnce) {
  const Plan plan = plan_for("func.func @main(%x: $V, %y: $V) -> ($V, $V) { return %x, %y : $V, $V }");
  EXPECT_EQ(children(plan.root).size(), 2);
  EXPECT_EQ(plan.kernels.size(), 1);
}

TEST(Thunks, EmptyArraysAndTokensTakeNoMemoryAndNoLaunch) {
  const Plan plan = plan_for(R"(
    func.func @main(%x: tensor<0xf32>, %t: !stablehlo.token) -> (tensor<0xf32>, tensor<0xf32>, !stablehlo.token) {
      %y = stablehlo.abs %x : tensor<0xf32>
      return %y, %y, %t : tensor<0xf32>, tensor<0xf32>, !stablehlo.token
    })");
  EXPECT_TRUE(children(plan.root).empty());
  EXPECT_EQ(plan.result_allocations, (std::vector{2, 3, 4}));
  for (const Allocation& allocation : plan.allocations) EXPECT_EQ(allocation.bytes, 0);
}

TEST(Dumps, ModulesOfOneNameGetFoldersOfTheirOwn) {
  std::string folder = testing::TempDir() + "pumice-dump-XXXXXX";
  const std::filesystem::path parent = mkdtemp(folder.data());
  for (const char* expected : {"___f.0", "___f.1"}) {
    Module module = parse(kDenseLayer);
    module.name = "../f";
    compile(module, {}, {.dump_directory = parent});
    std::set<std::string> extensions;
    for (const auto& file : std::filesystem::directory_iterator(parent / expected)) {
      extensions.insert(file.path().extension());
    }
    EXPECT_EQ(extensions, (std::set<std::string>{".comp", ".mlir"}));
    EXPECT_TRUE(std::filesystem::exists(parent / expected / "3-fuse.mlir"));
  }
  std::filesystem::remove_all(parent);
}

}  // namespace
}  // namespace pumice
