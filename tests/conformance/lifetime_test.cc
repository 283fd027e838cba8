// Who owns what, in which order it may end, and loading the library again.
#include <algorithm>
#include <functional>
#include <numeric>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

void expect_sum(const Session& session) {
  EXPECT_EQ(download(execute(session.compile(kAdd), {session.upload({1, 2}), session.upload({10, 20})})),
            (Floats{11, 22}));
}

FOR_ANY_HOST(Lifetimes);

TEST_P(Lifetimes, DestroyingNullDoesNothing) {
  EXPECT_EQ(TRY(Client_Destroy).status, Status());
  EXPECT_EQ(TRY(Buffer_Destroy).status, Status());
  EXPECT_EQ(TRY(Event_Destroy).status, Status());
  EXPECT_EQ(TRY(Executable_Destroy).status, Status());
  EXPECT_EQ(TRY(LoadedExecutable_Destroy).status, Status());
  EXPECT_EQ(TRY(CopyToDeviceStream_Destroy).status, Status());
  EXPECT_EQ(TRY(AsyncHostToDeviceTransferManager_Destroy).status, Status());
}

TEST_P(Lifetimes, WhatACallUsesMayBeDestroyedInAnyOrderWhileItRuns) {
  const std::string stored = serialize(executable_of(session.compile(kAddInPlace)));
  std::vector<int> order(4);
  std::iota(order.begin(), order.end(), 0);
  do {
    Loaded add = CALL(Executable_DeserializeAndLoad, .client = session.client, .serialized_executable = stored.data(),
                      .serialized_executable_size = stored.size())
                     .loaded_executable;
    Buffer a = session.upload({1, 2}), b = session.upload({10, 20});
    Call call = try_execute(add, {a, b});
    ASSERT_EQ(call.status, Status());
    Floats sum(2);
    const Event read = CALL(Buffer_ToHostBuffer, .src = call.results[0], .dst = sum.data(), .dst_size = 8).event;
    const std::function<void()> ends[] = {[&] { add.reset(); }, [&] { a.reset(), b.reset(); },
                                          [&] { call.done.reset(); }, [&] { call.results.clear(); }};
    for (int k : order) ends[k]();
    EXPECT_EQ(await(read), Status());
    EXPECT_EQ(sum, (Floats{11, 22}));
  } while (std::ranges::next_permutation(order).found);
}

TEST_P(Lifetimes, ALoadedExecutableOutlivesItsPlainForm) {
  const Loaded add = session.compile(kAdd);
  executable_of(add).reset();
  const Buffer a = session.upload({1, 2});
  EXPECT_EQ(download(execute(add, {a, a})), (Floats{2, 4}));
}

TEST_P(Lifetimes, StoredBytesOutliveTheirExecutable) {
  Loaded add = session.compile(kAdd);
  Executable executable = executable_of(add);
  const auto stored = CALL(Executable_Serialize, .executable = executable);
  const std::string before(stored.serialized_bytes, stored.serialized_bytes_size);
  executable.reset();
  add.reset();
  EXPECT_EQ(std::string(stored.serialized_bytes, stored.serialized_bytes_size), before);
  stored.serialized_executable_deleter(stored.serialized_executable);
}

TEST_P(Lifetimes, ClientsAreIndependent) {
  Session first;
  const Session second;
  expect_sum(first);
  first.client.reset();
  expect_sum(second);
}

// Each call either ran or was cancelled.
TEST_P(Lifetimes, AClientThatEndsWithWorkInFlightLeavesNoCallbackUncalled) {
  std::vector<std::future<Status>> outcomes;
  {
    const Session own;
    const Loaded add = own.compile(kAdd);
    const Buffer a = own.upload({1, 2});
    for (int call = 0; call < 200; ++call) outcomes.push_back(when_ready(try_execute(add, {a, a}).done));
  }
  for (std::future<Status>& outcome : outcomes) {
    const Status status = outcome.get();
    EXPECT_TRUE(status.ok() || status.code == PJRT_Error_Code_CANCELLED) << status;
  }
}

// After this, XLA's CPU library frees some of its memory twice at exit.
TEST(BeyondTheAbi, TheLibraryWorksAfterItIsUnloadedAndLoadedAgain) {
  close_shared_session();
  for (int times = 0; times < 3; ++times) {
    unload_library();
    expect_sum(Session());
  }
}

}  // namespace
}  // namespace conformance
