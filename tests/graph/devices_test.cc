// Reading shardings and collectives.
#include "tests/graph/support.h"

namespace pumice {
namespace {

std::string on_six(std::string_view parameters, std::string_view body = "") {
  return fmt::format(R"(module attributes {{mhlo.num_partitions = 6 : i32}} {{
    sdy.mesh @mesh = <["x"=2, "y"=3]>
    sdy.mesh @line = <["z"=6], device_ids=[5, 4, 3, 2, 1, 0]>
    sdy.mesh @small = <["x"=2]>
    {}}})",
                     function_of(parameters, body));
}

std::string sharded_as(std::string_view sharding) {
  return on_six(fmt::format("%x: tensor<6x4xf32> {{sdy.sharding = #sdy.sharding<{}>}}", sharding));
}

ShardingRequest request_of(std::string_view sharding) {
  return read_module(sharded_as(sharding), std::nullopt).parameter_shardings.at(0);
}

testing::AssertionResult is_refused_as_written(const std::string& program, std::string_view part,
                                               Code code = Code::kInvalidArgument) {
  return fails_with([&] { read_module(program, std::nullopt); }, part, code);
}

TEST(Shardings, AxesAreStridesAndPrimeSizes) {
  constexpr Axis kX{3, 2}, kY{1, 3};
  const ShardingRequest request = request_of(R"(@mesh, [{"y"}p1, {?}], unreduced={"x"})");
  EXPECT_EQ(request.sharding, (Sharding{{{kY}, {}}, {kX}}));
  EXPECT_EQ(request.open, (std::vector{false, true}));
  EXPECT_EQ(request_of(R"(@mesh, [{}, {}], replicated={"x"})").barred, Axes{kX});
  EXPECT_EQ(request_of(R"(mesh<["z"=6]>, [{"z"}, {}])").sharding, request_of(R"(@mesh, [{"x", "y"}, {}])").sharding);
  EXPECT_EQ(request_of(R"(@line, [{"z":(2)3}, {"z":(1)2}])").sharding, (Sharding{{{kY}, {kX}}, {}}));
  EXPECT_EQ(request_of("@line, [{}, {}]").device_order, (Dims{5, 4, 3, 2, 1, 0}));
}

TEST(Shardings, OnePartitionIgnoresThem) {
  EXPECT_TRUE(read_module(sharded_as(R"(@mesh, [{"x"}, {}])")).parameter_shardings.empty());
}

TEST(Shardings, WhatCannotBeIsRefused) {
  EXPECT_TRUE(is_refused_as_written(sharded_as(R"(@mesh, [{"w"}, {}])"), "no axis \"w\""));
  EXPECT_TRUE(is_refused_as_written(sharded_as(R"(@mesh, [{"x"}, {"x"}])"), "an axis twice"));
  EXPECT_TRUE(is_refused_as_written(sharded_as(R"(@mesh, [{"x"}])"), "does not fit tensor<6x4xf32>"));
  EXPECT_TRUE(is_refused_as_written(sharded_as(R"(@line, [{"z":(4)2}, {}])"), "no part (4)2"));
  EXPECT_TRUE(is_refused_as_written(sharded_as("@none, [{}, {}]"), "no mesh @none"));
  EXPECT_TRUE(
      is_refused_as_written(sharded_as("@small, [{}, {}]"), "has 2 devices, but the program is compiled for 6"));
  EXPECT_TRUE(is_refused_as_written(sharded_as(R"(@mesh, [{}, {"y"}])"), "unequal parts", Code::kUnimplemented));
  EXPECT_TRUE(fails_with(
      [] {
        read_module(on_six(""), DeviceGrid{100, 100});
      },
      "4096 devices", Code::kResourceExhausted));
}

TEST(Shardings, GspmdsTilesAreRead) {
  const auto read = [](std::string_view sharding) {
    const std::string program = on_six(fmt::format(R"(%x: tensor<6x4xf32> {{mhlo.sharding = "{{{}}}"}})", sharding));
    EXPECT_EQ(read_module(program, std::nullopt).grid.devices(), 1);
    return read_module(program, DeviceGrid{1, 6}).parameter_shardings.at(0);
  };
  EXPECT_EQ(read("devices=[6,1]<=[6]"), request_of(R"(@mesh, [{"x", "y"}, {}])"));
  EXPECT_EQ(read("devices=[6,1]5,4,3,2,1,0"), request_of(R"(@line, [{"z"}, {}])"));
  EXPECT_EQ(read("devices=[1,2,3]<=[6] last_tile_dim_replicate"), request_of(R"(@mesh, [{}, {"x"}])"));
  EXPECT_EQ(read("replicated"), request_of("@mesh, [{}, {}]"));
  EXPECT_EQ(read("devices=[3,2]<=[2,3]T(1,0)").device_order, (Dims{0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(fails_with([&] { read("devices=[2,2]<=[4]"); }, "do not fit 6 devices", Code::kInvalidArgument));
  EXPECT_TRUE(fails_with([&] { read("devices=[6]<=[6]"); }, "rank of 2", Code::kInvalidArgument));
  EXPECT_TRUE(fails_with([&] { read("devices=[6,1]0,0,1,2,3,4"); }, "each device once", Code::kInvalidArgument));
  EXPECT_TRUE(fails_with([&] { read("manual"); }, "GSPMD", Code::kUnimplemented));
}

TEST(Collectives, GroupsMustCoverEachDeviceOnce) {
  const auto deal = [](std::string_view groups, std::string_view type) {
    return on_six("%x: tensor<4xf32>", fmt::format(R"(
      %0 = "stablehlo.all_to_all"(%x) {{split_dimension = 0 : i64, concat_dimension = 0 : i64, split_count = 2 : i64,
        replica_groups = dense<{}> : tensor<{}xi64>, channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>}}
        : (tensor<4xf32>) -> tensor<4xf32>)",
                                                   groups, type));
  };
  EXPECT_NO_THROW(read_module(deal("[[0, 1], [2, 3], [5, 4]]", "3x2"), std::nullopt));
  EXPECT_TRUE(is_refused_as_written(deal("[[0, 1], [2, 3]]", "2x2"), "no group has device 4"));
  EXPECT_TRUE(is_refused_as_written(deal("[[0, 1], [2, 3], [3, 4]]", "3x2"), "device 3 twice"));
  EXPECT_TRUE(is_refused_as_written(deal("[[0, 1], [2, 3], [4, 6]]", "3x2"), "name device 6"));
  EXPECT_TRUE(is_refused_as_written(deal("[[0, 1, 2, 3], [4, 5, -1, -1]]", "2x4"), "equally large"));
  EXPECT_TRUE(is_refused_as_written(deal("[[0, 1, 2], [3, 4, 5]]", "2x3"), "3 devices cannot share a dimension of 4"));
}

TEST(Collectives, NoneMayStandInAComparator) {
  const std::string program = on_six("%x: tensor<4xf32>", R"(
    %0 = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = "stablehlo.collective_permute"(%a) {source_target_pairs = dense<[[0, 0]]> : tensor<1x2xi64>}
        : (tensor<f32>) -> tensor<f32>
      %less = stablehlo.compare LT, %c, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) {dimension = 0 : i64} : (tensor<4xf32>) -> tensor<4xf32>)");
  EXPECT_TRUE(
      is_refused_as_written(program, "disallowed computation: a region of stablehlo.sort", Code::kFailedPrecondition));
}

}  // namespace
}  // namespace pumice
