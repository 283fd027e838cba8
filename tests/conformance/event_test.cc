// Events and their callbacks.
#include "tests/conformance/host.h"

namespace conformance {
namespace {

FOR_ANY_HOST(Events);

TEST_P(Events, CanBeAwaitedAndAskedAnyNumberOfTimes) {
  const Event event = ready_event(session.upload({1}));
  for (int times = 0; times < 2; ++times) {
    EXPECT_EQ(await(event), Status());
    EXPECT_TRUE(CALL(Event_IsReady, .event = event).is_ready);
    EXPECT_EQ(TRY(Event_Error, .event = event).status, Status());
    EXPECT_EQ(when_ready(event).get(), Status());
  }
}

TEST_P(Events, OfADeletedBufferGiveEveryAskerItsOwnCopyOfOneError) {
  const Buffer buffer = session.upload({1});
  const Event earlier = ready_event(buffer);
  CALL(Buffer_Delete, .buffer = buffer);
  const Event event = ready_event(buffer);
  const Status status = await(event);
  EXPECT_TRUE(fails(status, PJRT_Error_Code_INVALID_ARGUMENT, "deleted"));
  EXPECT_EQ(TRY(Event_Error, .event = event).status, status);
  EXPECT_EQ(when_ready(event).get(), status);
  EXPECT_EQ(await(earlier), Status());
}

TEST_P(Events, CallEveryCallbackThoughTheyAreDestroyedFirst) {
  const Loaded add = session.compile(kAdd);
  const Buffer one = session.upload({1, 1});
  std::vector<std::future<Status>> outcomes;
  for (int call = 0; call < 50; ++call) {
    const Event done = try_execute(add, {one, one}).done;
    for (int callback = 0; callback < 2; ++callback) outcomes.push_back(when_ready(done));
  }
  for (std::future<Status>& outcome : outcomes) EXPECT_EQ(outcome.get(), Status());
}

TEST_P(Events, ACallbackMayDestroyHandlesAndStartTheNextCall) {
  struct Chain {
    Loaded add;
    Buffer one, total;
    int calls_left = 20;
    std::promise<void> ended;

    static void step(PJRT_Error* error, void* self) {
      Chain& chain = *static_cast<Chain*>(self);
      EXPECT_EQ(take(error), Status());
      if (chain.calls_left-- == 0) return std::promise(std::move(chain.ended)).set_value();
      chain.total = execute(chain.add, {chain.total, chain.one});
      const Event done = ready_event(chain.total);
      CALL(Event_OnReady, .event = done, .callback = step, .user_arg = self);
    }
  } chain{session.compile(kAdd), session.upload({1, 2}), session.upload({0, 0})};
  const std::future<void> ended = chain.ended.get_future();
  Chain::step(nullptr, &chain);
  ended.wait();
  EXPECT_EQ(download(chain.total), (Floats{20, 40}));
}

TEST_P(Events, OfTheHostsOwnWaitUntilItSetsThem) {
  for (const Status& outcome : {Status(), Status{PJRT_Error_Code_ABORTED, "the producer gave up"}}) {
    const auto created = TRY(Event_Create);
    SKIP_UNLESS_OFFERED(created.status);
    const Event event = created.event;
    std::future<Status> called = when_ready(event);
    std::future<Status> awaited = std::async(std::launch::async, [&] { return await(event); });
    EXPECT_FALSE(CALL(Event_IsReady, .event = event, .is_ready = true).is_ready);
    EXPECT_EQ(called.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
    CALL(Event_Set, .event = event, .error_code = outcome.code, .error_message = outcome.message.data(),
         .error_message_size = outcome.message.size());
    EXPECT_EQ(called.get(), outcome);
    EXPECT_EQ(awaited.get(), outcome);
  }
}

}  // namespace
}  // namespace conformance
