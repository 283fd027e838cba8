// Data that arrives in pieces: into buffers that are made before it, and into and out of a running program.
#include "tests/conformance/exchange.h"

namespace conformance {
namespace {

FOR_ANY_HOST(AsyncUploads);

TEST_P(AsyncUploads, FillBuffersPieceByPiece) {
  const auto started = session.try_start_transfers(2);
  SKIP_UNLESS_OFFERED(started.status);
  const Owned manager = started.transfer_manager;
  EXPECT_EQ(CALL(AsyncHostToDeviceTransferManager_BufferCount, .transfer_manager = manager).buffer_count, 2);
  EXPECT_EQ(CALL(AsyncHostToDeviceTransferManager_BufferSize, .transfer_manager = manager).buffer_size, 8);
  EXPECT_EQ(CALL(AsyncHostToDeviceTransferManager_Device, .transfer_manager = manager).device_out, session.device);
  CALL(AsyncHostToDeviceTransferManager_AddMetadata, .transfer_manager = manager);
  EXPECT_EQ(transfer(manager, 1, {4}, 4, false), Status());
  EXPECT_EQ(transfer(manager, 0, {1, 2}), Status());
  EXPECT_EQ(transfer(manager, 1, {3}), Status());
  EXPECT_EQ(download(retrieve(manager, 0)), (Floats{1, 2}));
  EXPECT_EQ(download(retrieve(manager, 1)), (Floats{3, 4}));
}

TEST_P(AsyncUploads, HoldUpTheCallsThatNeedThem) {
  const auto started = session.try_start_transfers(1);
  SKIP_UNLESS_OFFERED(started.status);
  const Owned manager = started.transfer_manager;
  const Buffer late = retrieve(manager, 0);
  const Buffer sum = execute(session.compile(kAdd), {late, late});
  EXPECT_FALSE(CALL(Event_IsReady, .event = ready_event(sum)).is_ready);
  EXPECT_EQ(transfer(manager, 0, {10, 20}), Status());
  EXPECT_EQ(download(sum), (Floats{20, 40}));
}

// XLA's CPU library runs calls strictly in their order.
TEST(BeyondTheAbi, ACallOvertakesOneThatWaitsForAnUpload) {
  const Session& session = shared_session();
  const auto started = session.try_start_transfers(2);
  SKIP_UNLESS_OFFERED(started.status);
  const Owned manager = started.transfer_manager;
  const Loaded add = session.compile(kAdd);
  const Buffer late = retrieve(manager, 0), early = retrieve(manager, 1);
  const Buffer sum = execute(add, {late, early});
  EXPECT_EQ(transfer(manager, 1, {1, 2}), Status());
  EXPECT_EQ(download(execute(add, {early, early})), (Floats{2, 4}));
  EXPECT_FALSE(CALL(Event_IsReady, .event = ready_event(sum)).is_ready);
  EXPECT_EQ(transfer(manager, 0, {10, 20}), Status());
  EXPECT_EQ(download(sum), (Floats{11, 22}));
}

TEST_P(AsyncUploads, PassAnErrorOnToTheirUsers) {
  const auto started = session.try_start_transfers(1);
  SKIP_UNLESS_OFFERED(started.status);
  const Owned manager = started.transfer_manager;
  const Buffer buffer = retrieve(manager, 0);
  const Buffer sum = execute(session.compile(kAdd), {buffer, buffer});
  constexpr std::string_view kWhy = "the disk is gone";
  CALL(AsyncHostToDeviceTransferManager_SetBufferError, .transfer_manager = manager,
       .error_code = PJRT_Error_Code_DATA_LOSS, .error_message = kWhy.data(), .error_message_size = kWhy.size());
  EXPECT_TRUE(fails(await(ready_event(buffer)), PJRT_Error_Code_DATA_LOSS, kWhy));
  EXPECT_NE(await(ready_event(sum)).message.find(kWhy), std::string::npos);
}

FOR_ANY_HOST(HostCallbacks);

TEST_P(HostCallbacks, ArraysLeaveOneByOneAndArriveInAnyChunks) {
  Exchange exchange(session);
  SKIP_UNLESS_OFFERED(exchange.call.status);
  Owned stream = exchange.stream();
  EXPECT_EQ(CALL(CopyToDeviceStream_TotalBytes, .stream = stream).total_bytes, 8);
  EXPECT_EQ(4 % CALL(CopyToDeviceStream_GranuleSize, .stream = stream).granule_size_in_bytes, 0);
  EXPECT_EQ(add_chunk(stream, {7}), Status());
  EXPECT_EQ(add_chunk(stream, {}), Status());
  EXPECT_EQ(CALL(CopyToDeviceStream_CurrentBytes, .stream = stream).current_bytes, 4);
  EXPECT_EQ(add_chunk(stream, {8}), Status());
  stream.reset();
  EXPECT_EQ(download(exchange.call.results[0]), (Floats{7, 8}));
  EXPECT_EQ(exchange.sent, (std::vector<Floats>{{1, 2}, {2, 4}}));
}

TEST_P(HostCallbacks, AnErrorOfTheHostsFailsTheCall) {
  const Exchange exchange(session, "the host refuses");
  SKIP_UNLESS_OFFERED(exchange.call.status);
  EXPECT_TRUE(fails(exchange.call.outcome(), PJRT_Error_Code_ABORTED, "the host refuses"));
}

}  // namespace
}  // namespace conformance
