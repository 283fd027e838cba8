// Running programs, and donating their arguments.
#include "tests/conformance/host.h"

namespace conformance {
namespace {

FOR_ANY_HOST(Calls);

TEST_P(Calls, GiveResultsOnTheirDeviceAndLeaveTheirArguments) {
  const Loaded add = session.compile(kAdd);
  const Buffer a = session.upload({1, 2}), b = session.upload({10, 20});
  for (PJRT_Device* named : {static_cast<PJRT_Device*>(nullptr), session.device}) {
    const Call call = try_execute(add, {a, b}, {.device = named});
    ASSERT_EQ(call.outcome(), Status());
    EXPECT_EQ(CALL(Buffer_Device, .buffer = call.results[0]).device, session.device);
    EXPECT_EQ(download(call.results[0]), (Floats{11, 22}));
  }
  EXPECT_EQ(download(execute(add, {a, a})), (Floats{2, 4}));
}

TEST_P(Calls, NeedNoArgumentsAndNoResults) {
  const Loaded constant = session.compile(R"(func.func @main() -> tensor<2xf32> {
    %c = stablehlo.constant dense<[3.0, 4.0]> : tensor<2xf32>
    return %c : tensor<2xf32>
  })");
  for (int times = 0; times < 2; ++times) EXPECT_EQ(download(execute(constant, {})), (Floats{3, 4}));
  const Loaded nothing = session.compile("func.func @main(%a: tensor<1xf32>) { return }");
  EXPECT_EQ(try_execute(nothing, {session.upload({1})}, {.results = 0}).outcome(), Status());
}

TEST_P(Calls, ThatReturnAnArgumentTwiceGiveBuffersOfTheirOwn) {
  const Loaded twice = session.compile(R"(func.func @main(%a: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
    return %a, %a : tensor<2xf32>, tensor<2xf32>
  })");
  const Buffer a = session.upload({1, 2});
  const Call call = try_execute(twice, {a}, {.results = 2});
  ASSERT_EQ(call.outcome(), Status());
  EXPECT_EQ(download(execute(session.compile(kAddInPlace), {call.results[0], a})), (Floats{2, 4}));
  EXPECT_EQ(download(call.results[1]), (Floats{1, 2}));
  EXPECT_EQ(download(a), (Floats{1, 2}));
}

TEST_P(Calls, WithWrongArgumentsFail) {
  const Loaded add = session.compile(kAdd);
  const Buffer a = session.upload({1, 2}), deleted = session.upload({3, 4});
  CALL(Buffer_Delete, .buffer = deleted);
  EXPECT_FALSE(try_execute(add, {a}).outcome().ok());
  EXPECT_FALSE(try_execute(add, {a, session.upload({1, 2, 3})}).outcome().ok());
  EXPECT_FALSE(try_execute(add, {a, deleted}).outcome().ok());
  EXPECT_EQ(download(execute(add, {a, a})), (Floats{2, 4}));
}

TEST_P(Calls, RunEachReplicaOnItsOwnDevice) {
  if (session.devices.size() < 2) GTEST_SKIP() << "there is one device";
  const Loaded sum = session.compile(R"(func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
    %sum = "stablehlo.all_reduce"(%a) ({
    ^bb0(%x: tensor<f32>, %y: tensor<f32>):
      %z = stablehlo.add %x, %y : tensor<f32>
      stablehlo.return %z : tensor<f32>
    }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xf32>) -> tensor<2xf32>
    return %sum : tensor<2xf32>
  })",
                                     "\x1a\x04\x20\x02\x28\x01");
  const Buffer first = session.upload({1, 2});
  const Buffer second =
      CALL(Buffer_CopyToDevice, .buffer = session.upload({10, 20}), .dst_device = session.devices[1]).dst_buffer;
  PJRT_Buffer *arguments[] = {first, second}, *results[2] = {};
  PJRT_Buffer* const* inputs[] = {&arguments[0], &arguments[1]};
  PJRT_Buffer** outputs[] = {&results[0], &results[1]};
  FullExecuteOptions options;
  CALL(LoadedExecutable_Execute, .executable = sum, .options = &options.known, .argument_lists = inputs,
       .num_devices = 2, .num_args = 1, .output_lists = outputs);
  for (int replica = 0; replica < 2; ++replica) {
    const Buffer result = results[replica];
    EXPECT_EQ(CALL(Buffer_Device, .buffer = result).device, session.devices[replica]);
    EXPECT_EQ(download(result), (Floats{11, 22}));
  }
}

FOR_ANY_HOST(Donation);

TEST_P(Donation, DeletesTheArgumentAndNoOther) {
  const Loaded add = session.compile(kAddInPlace);
  const Buffer a = session.upload({1, 2}), b = session.upload({10, 20});
  EXPECT_EQ(download(execute(add, {a, b})), (Floats{11, 22}));
  EXPECT_TRUE(is_deleted(a));
  EXPECT_FALSE(is_deleted(b));
  EXPECT_FALSE(await(ready_event(a)).ok());
  EXPECT_FALSE(try_execute(add, {a, b}).outcome().ok());
}

TEST_P(Donation, SparesAnArgumentThatTheCallKeeps) {
  const Buffer a = session.upload({1, 2});
  EXPECT_EQ(download(execute(session.compile(kAddInPlace), {a, session.upload({10, 20})}, {.kept = {0}})),
            (Floats{11, 22}));
  EXPECT_EQ(download(a), (Floats{1, 2}));
}

TEST_P(Donation, OfAnArgumentThatIsPassedTwiceIsRefused) {
  const Buffer a = session.upload({1, 2});
  EXPECT_FALSE(try_execute(session.compile(kAddInPlace), {a, a}).outcome().ok());
  EXPECT_EQ(download(a), (Floats{1, 2}));
}

// The library may refuse the call, or copy.
TEST_P(Donation, SparesMemoryWithAnExternalReference) {
  const Buffer a = session.upload({1, 2});
  const auto held = TRY(Buffer_IncreaseExternalReferenceCount, .buffer = a);
  SKIP_UNLESS_OFFERED(held.status);
  try_execute(session.compile(kAddInPlace), {a, session.upload({10, 20})}).outcome();
  EXPECT_EQ(download(a), (Floats{1, 2}));
  CALL(Buffer_DecreaseExternalReferenceCount, .buffer = a);
}

TEST_P(Donation, WaitsForEarlierReaders) {
  const Loaded add = session.compile(kAdd), add_in_place = session.compile(kAddInPlace);
  const Buffer one = session.upload({1, 1});
  Buffer total = session.upload({0, 10});
  std::vector<Buffer> doubles;
  for (int step = 0; step < 100; ++step) {
    doubles.push_back(execute(add, {total, total}));
    total = execute(add_in_place, {total, one});
  }
  for (int step = 0; step < 100; ++step) EXPECT_EQ(download(doubles[step]), (Floats{2.f * step, 2.f * step + 20}));
}

}  // namespace
}  // namespace conformance
