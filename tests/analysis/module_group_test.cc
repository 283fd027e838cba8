// Rules G1 to G5, on programs as text.
#include "analysis/module_group.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>

#include "tests/analysis/program.h"

namespace pumice {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Writes programs whose every part has %x, %i and %t to hand, and keeps their outlines.
class Groups : public testing::Test {
 protected:
  static std::string handle(int channel, bool host = false) {
    return fmt::format("{{channel_handle = #stablehlo.channel_handle<handle = {}, type = {}>, is_host_transfer = {}}}",
                       channel, host ? 2 : 1, host);
  }
  std::string send(int channel, bool host = false) {
    return fmt::format(
        "%v{} = \"stablehlo.send\"(%x, %t) {} : ($V, !stablehlo.token) -> !stablehlo.token loc(\"s.py\":{}:1)\n",
        ++names_, handle(channel, host), channel);
  }
  std::string recv(int channel, std::string_view type = "$V") {
    return fmt::format(
        "%v{}:2 = \"stablehlo.recv\"(%t) {} : (!stablehlo.token) -> ({}, !stablehlo.token) loc(\"r.py\":{}:1)\n",
        ++names_, handle(channel), type, channel);
  }
  std::string loop(std::string_view body, std::string_view condition = "") {
    return fmt::format(R"(%v{0} = "stablehlo.while"(%i) ({{ ^bb0(%c{0}: $I): {1}
      %p{0} = stablehlo.compare LT, %c{0}, %i : ($I, $I) -> $B
      stablehlo.return %p{0} : $B
    }}, {{ ^bb0(%b{0}: $I): {2} stablehlo.return %b{0} : $I }}) : ($I) -> $I loc("w.py":1:1)
    )",
                       ++names_, condition, body);
  }
  std::string choice(std::string_view first, std::string_view second) {
    return fmt::format(
        "%v{} = \"stablehlo.case\"(%i) ({{ {} stablehlo.return %i : $I }}, {{ {} stablehlo.return %i : $I }}) : ($I) "
        "-> $I\n",
        ++names_, first, second);
  }
  std::string call(std::string_view name, std::string_view body) {
    functions_ += function(fmt::format("private @{}", name), body);
    return call_again(name);
  }
  static std::string call_again(std::string_view name) {
    return fmt::format("func.call @{}(%x, %i) : ($V, $I) -> ()\n", name);
  }
  static std::string sending_reducer() {
    return fmt::format(R"(%zero = stablehlo.constant dense<0.0> : tensor<f32>
      %sum = "stablehlo.reduce"(%x, %zero) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %u = stablehlo.create_token : !stablehlo.token
        %v = "stablehlo.send"(%a, %u) {} : (tensor<f32>, !stablehlo.token) -> !stablehlo.token loc("s.py":9:1)
        stablehlo.return %a : tensor<f32>
      }}) {{dimensions = array<i64: 0>}} : ($V, tensor<f32>) -> tensor<f32>
      )",
                       handle(9));
  }

  // The modules are named A, B, C.
  ModuleGroup analyse(const std::vector<std::string>& bodies) {
    std::vector<GroupMember> members;
    for (const std::string& body : bodies) {
      outlines_.push_back(outline_of(parse(function("@main", body) + functions_)));
      members.push_back({std::string(1, static_cast<char>('A' + members.size())), &outlines_.back()});
    }
    return analyse_group(std::move(members));
  }

  std::string refusal(const std::vector<std::string>& bodies) {
    try {
      analyse(bodies);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::kFailedPrecondition) << error.what();
      return error.what();
    }
    return "accepted";
  }

  // Such as "AB while".
  static std::vector<std::string> companions(const ModuleGroup& group) {
    std::vector<std::string> sets;
    for (const std::vector<int>& set : group.companions) {
      std::string members;
      for (int node : set) members += group.members[group.nodes[node].member].name;
      sets.push_back(fmt::format("{} {}", members, op_info(group.nodes[set[0]].step->op).short_name()));
    }
    return sets;
  }

 private:
  static std::string function(std::string_view name, std::string_view body) {
    return fmt::format(
        "func.func {}(%x: $V, %i: $I) {{\n%t = stablehlo.create_token : !stablehlo.token\n{}return\n}}\n", name, body);
  }

  int names_ = 0;
  std::string functions_;
  std::deque<ModuleOutline> outlines_;
};

TEST_F(Groups, G1_AChannelJoinsItsTwoEnds) {
  const ModuleGroup group = analyse({recv(7) + send(2), "", send(7) + recv(2)});
  ASSERT_EQ(group.channels.size(), 2);
  EXPECT_EQ(group.channels[0].id, 2);
  EXPECT_EQ(group.describe(group.channels[0].send), "stablehlo.send on channel 2 at s.py:2 of A");
  EXPECT_EQ(group.describe(group.channels[0].recv), "stablehlo.recv on channel 2 at r.py:2 of C");
  EXPECT_THAT(group.companions, IsEmpty());
}

TEST_F(Groups, G1_AChannelHasOneSendAndOneRecv) {
  EXPECT_THAT(refusal({send(1), ""}), HasSubstr("at s.py:1 of A has no recv"));
  EXPECT_THAT(refusal({"", recv(1)}), HasSubstr("at r.py:1 of B has no send"));
  EXPECT_THAT(refusal({send(1), recv(1), send(1)}), AllOf(HasSubstr("one send"), HasSubstr("of A"), HasSubstr("of C")));
  EXPECT_THAT(refusal({send(1), recv(1) + recv(1)}), HasSubstr("exactly one recv"));
  EXPECT_THAT(refusal({call("f", send(1)) + call_again("f"), call("g", recv(1))}), HasSubstr("exactly one send"));
}

TEST_F(Groups, G1_TheEndsAreInDifferentModulesAndHaveEqualShapes) {
  EXPECT_THAT(refusal({send(1) + recv(1), ""}), HasSubstr("different modules"));
  EXPECT_THAT(refusal({send(1), recv(1, "$H")}),
              AllOf(HasSubstr("of A has (tensor<256xf32>)"), HasSubstr("of B has (tensor<128xf32>)")));
  EXPECT_THAT(refusal({send(1), recv(1, "tensor<256xi32>")}), HasSubstr("equal shapes"));
}

TEST_F(Groups, G1_HostTransfersAreNoChannels) {
  const ModuleGroup group = analyse({loop(send(1, true)) + send(1), send(1, true) + recv(1)});
  EXPECT_EQ(group.channels.size(), 1);
  EXPECT_THAT(group.companions, IsEmpty());
}

TEST_F(Groups, G2_AReducerCannotCommunicate) {
  EXPECT_THAT(refusal({sending_reducer()}),
              AllOf(HasSubstr("channel is used in disallowed computation"), HasSubstr("s.py:9")));
}

TEST_F(Groups, G3_WhatEnclosesTheEndsAreCompanions) {
  const ModuleGroup group = analyse({loop(choice("", call("f", send(1))), recv(2)) + loop(""),
                                     loop("") + loop(choice("", call("g", recv(1))), send(2))});
  EXPECT_THAT(companions(group), ElementsAre("AB while", "AB case", "AB call"));
  EXPECT_THAT(group.nest(group.channels[0].recv), ElementsAre("while body", "branch 1", "call"));
  EXPECT_THAT(group.nest(group.channels[1].send), ElementsAre("while condition"));
}

TEST_F(Groups, G3_TheNestsAreEqual) {
  const auto names_both = AllOf(HasSubstr("same nest"), HasSubstr("s.py:1 of A"), HasSubstr("r.py:1 of B"));
  EXPECT_THAT(refusal({loop(send(1)), recv(1)}),
              AllOf(names_both, HasSubstr("in entry > while body (stablehlo.while at w.py:1), and")));
  EXPECT_THAT(refusal({loop(send(1)), loop(loop(recv(1)))}), names_both);
  EXPECT_THAT(refusal({loop(send(1)), loop("", recv(1))}), names_both);
  EXPECT_THAT(refusal({loop(send(1)), choice("", recv(1))}), names_both);
  EXPECT_THAT(refusal({choice(send(1), ""), choice("", recv(1))}), names_both);
  EXPECT_THAT(refusal({loop(choice(send(1), "")), choice(loop(recv(1)), "")}), names_both);
  EXPECT_THAT(refusal({loop(send(0), send(1)), loop(recv(0) + recv(1))}), names_both);
}

TEST_F(Groups, G3_CompanionsAreTransitiveAndOneToAModule) {
  EXPECT_THAT(companions(analyse({loop(send(1)), loop(recv(1) + send(2)), loop(recv(2))})), ElementsAre("ABC while"));
  const auto two_of_a = AllOf(HasSubstr("nest"), HasSubstr("w.py:1 of A and stablehlo.while at w.py:1 of A"));
  EXPECT_THAT(refusal({loop(send(1)) + loop(send(2)), loop(recv(1) + recv(2))}), two_of_a);
  EXPECT_THAT(refusal({loop(send(1)) + loop(recv(3)), loop(recv(1) + send(2)), loop(recv(2) + send(3))}), two_of_a);
}

TEST_F(Groups, G4_ACallCountsThoughItWillBeInlined) {
  EXPECT_THAT(refusal({call("f", send(1)), recv(1)}), AllOf(HasSubstr("same nest"), HasSubstr("func.call @f")));
  EXPECT_THAT(refusal({call("closed_call_of_mine", send(1)), recv(1)}), HasSubstr("same nest"));
  EXPECT_THAT(refusal({call("_1", send(1)), recv(1)}), HasSubstr("same nest"));
}

TEST_F(Groups, G4_TheCallsThatJaxAddsDoNotCount) {
  const ModuleGroup group =
      analyse({loop(call("closed_call", call("closed_call_12", send(1)))), call("core_call", loop(recv(1)))});
  EXPECT_THAT(companions(group), ElementsAre("AB while"));
}

TEST_F(Groups, G5_AnExchangeIsLegal) {
  EXPECT_EQ(refusal({send(1) + recv(2), send(2) + recv(1)}), "accepted");
  EXPECT_EQ(refusal({send(1) + send(2), recv(2) + recv(1)}), "accepted");
  EXPECT_EQ(refusal({loop(send(1) + recv(2)), loop(send(2) + recv(1))}), "accepted");
}

TEST_F(Groups, G5_ACycleIsRefusedWithItsInstructions) {
  EXPECT_EQ(refusal({recv(2) + send(1), recv(1) + send(2)}),
            "the module group would deadlock: stablehlo.recv on channel 2 at r.py:2 of A waits for stablehlo.send on "
            "channel 2 at s.py:2 of B, which comes after stablehlo.recv on channel 1 at r.py:1 of B, which waits for "
            "stablehlo.send on channel 1 at s.py:1 of A, which comes after the first");
  EXPECT_THAT(refusal({loop(recv(3) + send(1)), loop(recv(1) + send(2)), loop(recv(2) + send(3))}),
              AllOf(HasSubstr("deadlock"), HasSubstr("of A"), HasSubstr("of B"), HasSubstr("of C")));
  EXPECT_THAT(refusal({loop(send(1), recv(2)) + send(3), recv(3) + loop(recv(1), send(2))}), HasSubstr("deadlock"));
}

TEST_F(Groups, G5_NoLoopEndsBeforeItsCompanionsStart) {
  EXPECT_THAT(refusal({loop(send(1)) + send(2), recv(2) + loop(recv(1))}),
              AllOf(HasSubstr("deadlock"), HasSubstr("the start of its companion stablehlo.while at w.py:1 of B")));
  EXPECT_EQ(refusal({call("f", send(1)) + send(2), recv(2) + call("g", recv(1))}), "accepted");
  EXPECT_EQ(refusal({choice(send(1), "") + send(2), recv(2) + choice(recv(1), "")}), "accepted");
}

TEST_F(Groups, G5_BranchesStandSideBySide) {
  EXPECT_EQ(refusal({choice(recv(1), send(2)), choice(send(1), recv(2))}), "accepted");
  EXPECT_THAT(refusal({choice("", recv(2) + send(1)), choice("", recv(1) + send(2))}), HasSubstr("deadlock"));
}

TEST(LargeGroups, ALongChainNeedsNoDeepStack) {
  constexpr int kChannels = 50'000;
  ModuleOutline a, b;
  for (int channel = 0; channel < kChannels; ++channel) {
    a.push_back({.op = channel % 2 ? Op::kRecv : Op::kSend, .channel = channel});
    b.push_back({.op = channel % 2 ? Op::kSend : Op::kRecv, .channel = channel});
  }
  a.push_back({.op = Op::kSend, .channel = kChannels});
  const ModuleOutline last = {{.op = Op::kRecv, .channel = kChannels}};
  EXPECT_EQ(analyse_group({{"last", &last}, {"a", &a}, {"b", &b}}).channels.size(), kChannels + 1);
}

}  // namespace
}  // namespace pumice
