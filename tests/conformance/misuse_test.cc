// What PJRT leaves undefined, and Pumice answers with an error. Other libraries may crash here.
#include <array>
#include <set>
#include <thread>

#include "tests/conformance/exchange.h"

namespace conformance {
namespace {

constexpr auto kInvalid = PJRT_Error_Code_INVALID_ARGUMENT;
constexpr auto kTooLate = PJRT_Error_Code_FAILED_PRECONDITION;

bool takes_a_handle(const Slot& slot) {
  return !std::set<std::string_view>{"Plugin_Initialize", "Plugin_Attributes", "Client_Create", "Event_Create"}
              .contains(slot.name);
}

bool destroys(const Slot& slot) { return slot.name.ends_with("_Destroy"); }

// Every call has its handle first. All else is zero.
Status call_with(const Slot& slot, const void* handle) {
  std::array<uintptr_t, 40> args{sizeof args, 0, reinterpret_cast<uintptr_t>(handle)};
  return take(slot.function()(args.data()));
}

template <typename Visit>
void for_each_call_with_a_handle(Visit visit) {
  for (const Slot& slot : slots()) {
    SCOPED_TRACE(slot.name);
    if (slot.is_declared && takes_a_handle(slot)) visit(slot);
  }
}

TEST(Misuse, CallsThatTheHeaderLeavesOutNameThemselves) {
  for (const Slot& slot : slots()) {
    if (slot.is_declared) continue;
    EXPECT_TRUE(fails(call_with(slot, nullptr), PJRT_Error_Code_UNIMPLEMENTED, slot.name));
  }
}

TEST(Misuse, NullInPlaceOfTheArguments) {
  for (const Slot& slot : slots()) EXPECT_FALSE(take(slot.function()(nullptr)).ok()) << slot.name;
  api().PJRT_Error_Destroy(nullptr);
  api().PJRT_Error_Message(nullptr);
}

TEST(Misuse, AStructWithNoFields) {
  for (const Slot& slot : slots()) {
    if (!slot.exists()) continue;
    SCOPED_TRACE(slot.name);
    std::array<size_t, 64> args{sizeof(size_t)};
    const std::array before = args;
    const Status status = take(slot.function()(args.data()));
    EXPECT_TRUE(status.code == PJRT_Error_Code_INVALID_ARGUMENT || status.is_unimplemented()) << status;
    EXPECT_EQ(args, before);
  }
}

TEST(Misuse, NullHandles) {
  for_each_call_with_a_handle([](const Slot& slot) {
    if (destroys(slot)) return;
    EXPECT_TRUE(fails(call_with(slot, nullptr), kInvalid, "null"));
  });
}

TEST(Misuse, StaleAndInventedHandles) {
  Session gone;
  const auto* description = CALL(Device_GetDescription, .device = gone.device).device_description;
  const auto* topology = CALL(Client_TopologyDescription, .client = gone.client).topology;
  Exchange exchange(gone);
  const int no_handle = 0;
  const std::vector<const void*> handles = {gone.upload({1}).reset(),
                                            ready_event(gone.upload({1})).reset(),
                                            gone.compile(kAdd).reset(),
                                            executable_of(gone.compile(kAdd)).reset(),
                                            Owned(gone.try_start_transfers(1).transfer_manager).reset(),
                                            Owned(exchange.stream()).reset(),
                                            gone.client.reset(),
                                            gone.device,
                                            gone.memory,
                                            description,
                                            topology,
                                            &no_handle,
                                            reinterpret_cast<const void*>(~uintptr_t{0})};
  // New objects take the places of the old ones, and must not answer for them.
  const Session next;
  const Loaded add = next.compile(kAdd);
  const Buffer a = next.upload({1, 2});
  for (const void* handle : handles) {
    for_each_call_with_a_handle(
        [&](const Slot& slot) { EXPECT_TRUE(fails(call_with(slot, handle), kInvalid, "destroyed")); });
  }
  EXPECT_EQ(download(execute(add, {a, a})), (Floats{2, 4}));
}

TEST(Misuse, StaleHandlesAfterTheFirst) {
  const Session& session = shared_session();
  Session gone;
  gone.client.reset();
  const Loaded add = session.compile(kAddInPlace);
  const Buffer a = session.upload({1, 2}), b = session.upload({3, 4});
  const Dims scalar;
  auto to_device = session.upload_args("four", scalar), to_memory = to_device;
  to_device.device = gone.device;
  to_memory.memory = gone.memory;
  for (const Status& status :
       {try_execute(add, {a, session.upload({1, 2}).reset()}).status,
        try_execute(add, {a, b}, {.device = gone.device}).status,
        TRY(Buffer_CopyToDevice, .buffer = a, .dst_device = gone.device).status,
        TRY(Buffer_CopyToMemory, .buffer = a, .dst_memory = gone.memory).status,
        TRY(Client_BufferFromHostBuffer, to_device).status, TRY(Client_BufferFromHostBuffer, to_memory).status}) {
    EXPECT_TRUE(fails(status, kInvalid, "destroyed"));
  }
  EXPECT_EQ(gone.memory->vtable->get_user_data(gone.memory, &scalar), nullptr);
  EXPECT_EQ(download(a), (Floats{1, 2}));
}

TEST(Misuse, AHandleOfAnotherKind) {
  const Buffer buffer = shared_session().upload({1, 2});
  for_each_call_with_a_handle([&](const Slot& slot) {
    if (slot.name.starts_with("Buffer_")) return;
    EXPECT_TRUE(fails(call_with(slot, buffer), kInvalid));
  });
  EXPECT_EQ(download(buffer), (Floats{1, 2}));
}

TEST(Misuse, ErrorsAndBytesThatAreFreedTwice) {
  PJRT_Error* error = api().PJRT_Plugin_Attributes(nullptr);
  take(error);
  PJRT_Error_Message_Args text{.struct_size = sizeof text, .error = error};
  api().PJRT_Error_Message(&text);
  EXPECT_NE(std::string(text.message, text.message_size).find("destroyed"), std::string::npos);
  PJRT_Error_Destroy_Args again{.struct_size = sizeof again, .error = error};
  api().PJRT_Error_Destroy(&again);
  EXPECT_TRUE(fails(TRY(Error_GetCode, .error = error).status, kInvalid, "destroyed"));

  const auto stored = CALL(LoadedExecutable_GetDeviceAssignment, .executable = shared_session().compile(kAdd));
  for (int times = 0; times < 2; ++times)
    stored.serialized_device_assignment_deleter(stored.serialized_device_assignment);
}

TEST(Misuse, AnExecutableThatOutlivesItsLoadedForm) {
  const Executable executable = executable_of(shared_session().compile(kAdd));
  EXPECT_EQ(CALL(Executable_NumOutputs, .executable = executable).num_outputs, 1);
}

TEST(Misuse, WhatOutlivesItsClientCanOnlyBeDestroyed) {
  Session gone;
  const Buffer buffer = gone.upload({1, 2});
  const Loaded loaded = gone.compile(kAdd);
  const Executable executable = executable_of(loaded);
  const Event done = try_execute(loaded, {buffer, buffer}).done;
  ASSERT_EQ(await(done), Status());
  Owned manager = gone.try_start_transfers(1).transfer_manager;
  const Buffer unfilled = retrieve(manager, 0);
  const Event filled = ready_event(unfilled), used = try_execute(loaded, {unfilled, buffer}).done;
  gone.client.reset();

  const std::pair<std::string_view, const void*> orphans[] = {{"Buffer_", buffer},
                                                              {"LoadedExecutable_", loaded},
                                                              {"Executable_", executable},
                                                              {"AsyncHostToDeviceTransferManager_", manager}};
  for (const auto& orphan : orphans) {
    for_each_call_with_a_handle([&](const Slot& slot) {
      if (!slot.name.starts_with(orphan.first) || destroys(slot) || slot.name.ends_with("AndLoad")) return;
      EXPECT_TRUE(fails(call_with(slot, orphan.second), kTooLate, "client"));
    });
  }
  EXPECT_TRUE(fails(try_execute(shared_session().compile(kAdd), {buffer, buffer}).status, kTooLate, "client"));
  EXPECT_EQ(await(done), Status());
  EXPECT_TRUE(fails(await(used), PJRT_Error_Code_CANCELLED));
  manager.reset();
  EXPECT_TRUE(fails(await(filled), PJRT_Error_Code_CANCELLED));
}

TEST(Misuse, HandlesThatAnotherThreadDestroysDuringCalls) {
  for (int victim = 0; victim < 3; ++victim) {
    Session own;
    Loaded add = own.compile(kAdd);
    Buffer a = own.upload({1, 2});
    std::atomic<int> calls = 0;
    const auto call_until_refused = [&calls, add = static_cast<PJRT_LoadedExecutable*>(add),
                                     a = static_cast<PJRT_Buffer*>(a)] {
      Status status;
      while (status.ok()) {
        status = try_execute(add, {a, a}).status;
        ++calls;
      }
      EXPECT_NE(status.message.find("destroyed"), std::string::npos) << status;
      calls += 100;
    };
    const std::jthread first(call_until_refused), second(call_until_refused);
    while (calls < 100) std::this_thread::yield();
    if (victim == 0) a.reset();
    if (victim == 1) add.reset();
    if (victim == 2) own.client.reset();
  }
}

TEST(Misuse, AClientThatItsOwnCallbackDestroys) {
  struct Ending {
    Session session;
    std::promise<void> ended;
  } ending;
  const Owned manager = ending.session.try_start_transfers(1).transfer_manager;
  const Buffer buffer = retrieve(manager, 0);
  const auto end = [](PJRT_Error* error, void* self) {
    EXPECT_EQ(take(error), Status());
    static_cast<Ending*>(self)->session.client.reset();
    std::promise(std::move(static_cast<Ending*>(self)->ended)).set_value();
  };
  const std::future<void> ended = ending.ended.get_future();
  CALL(Event_OnReady, .event = ready_event(buffer), .callback = end, .user_arg = &ending);
  EXPECT_EQ(transfer(manager, 0, {1, 2}), Status());
  ended.wait();
  EXPECT_TRUE(fails(TRY(Buffer_IsDeleted, .buffer = buffer).status, kTooLate, "client"));
}

TEST(Misuse, ARefusedCallTakesNoArgument) {
  const Session& session = shared_session();
  const Session other;
  const Loaded add = session.compile(kAddInPlace);
  const Buffer a = session.upload({1, 2}), deleted = session.upload({3, 4});
  CALL(Buffer_Delete, .buffer = deleted);
  EXPECT_TRUE(fails(try_execute(add, {a}).status, kInvalid, "2 arguments"));
  EXPECT_TRUE(fails(try_execute(add, {a, session.upload({1, 2, 3})}).status, kInvalid, "tensor<3xf32>"));
  EXPECT_TRUE(fails(try_execute(add, {a, other.upload({1, 2})}).status, kInvalid, "device"));
  EXPECT_TRUE(fails(try_execute(add, {a, deleted}).status, kInvalid, "deleted"));
  EXPECT_TRUE(fails(try_execute(add, {a, a}).status, kInvalid, "donated"));
  EXPECT_TRUE(fails(try_execute(add, {a, nullptr}).status, kInvalid, "null"));
  EXPECT_TRUE(fails(try_execute(add, {a, session.upload({3, 4})}, {.results = 0}).status, kInvalid, "null"));
  CALL(LoadedExecutable_Delete, .executable = add);
  EXPECT_TRUE(CALL(LoadedExecutable_IsDeleted, .executable = add).is_deleted);
  EXPECT_TRUE(fails(try_execute(add, {a, session.upload({3, 4})}).status, kInvalid, "executable has been deleted"));
  EXPECT_EQ(download(a), (Floats{1, 2}));
}

TEST(Misuse, ImpossibleArrays) {
  const Session& session = shared_session();
  const auto upload = [&](const void* data, const Dims& dims) {
    return TRY(Client_BufferFromHostBuffer, session.upload_args(data, dims)).status;
  };
  const auto start_transfer = [&](const Dims& dims) {
    PJRT_ShapeSpec spec{sizeof spec, nullptr, dims.data(), dims.size(), PJRT_Buffer_Type_F32};
    return TRY(Client_CreateBuffersForAsyncHostToDevice, .client = session.client, .shape_specs = &spec,
               .num_shape_specs = 1, .memory = session.memory)
        .status;
  };
  const Dims negative = {-2, -2}, huge = {1LL << 32, 1LL << 32};
  const float data[4] = {};
  EXPECT_TRUE(fails(upload(nullptr, {4}), kInvalid, "no data"));
  EXPECT_TRUE(fails(upload(data, negative), kInvalid, "-2"));
  EXPECT_TRUE(fails(start_transfer(negative), kInvalid, "-2"));
  EXPECT_TRUE(fails(upload(data, huge), PJRT_Error_Code_RESOURCE_EXHAUSTED, "limit"));
  EXPECT_TRUE(fails(start_transfer(huge), PJRT_Error_Code_RESOURCE_EXHAUSTED, "limit"));
}

TEST(Misuse, ViewsOfWhatIsNoBuffer) {
  const Session& session = shared_session();
  const Buffer buffer = session.upload({1, 2});
  void* address = CALL(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer).device_memory_ptr;
  const auto view = [&](int64_t count) {
    return TRY(Client_CreateViewOfDeviceBuffer, .client = session.client, .device_buffer_ptr = address, .dims = &count,
               .num_dims = 1, .element_type = PJRT_Buffer_Type_F32, .device = session.device)
        .status;
  };
  EXPECT_TRUE(fails(view(2), PJRT_Error_Code_UNIMPLEMENTED, "external reference"));
  CALL(Buffer_IncreaseExternalReferenceCount, .buffer = buffer);
  EXPECT_TRUE(fails(view(3), kInvalid, "8 bytes"));
}

TEST(Misuse, EventsThatAreSetTwiceOrNever) {
  const Event event = CALL(Event_Create).event;
  EXPECT_TRUE(fails(TRY(Event_Error, .event = event).status, kTooLate, "ready"));
  EXPECT_TRUE(fails(TRY(Event_OnReady, .event = event).status, kInvalid, "null"));
  CALL(Event_Set, .event = event);
  EXPECT_TRUE(fails(TRY(Event_Set, .event = event).status, kTooLate, "already"));
  EXPECT_TRUE(fails(TRY(Event_Set, .event = ready_event(shared_session().upload({1}))).status, kInvalid, "Create"));
  std::future<Status> never_set = when_ready(Event(CALL(Event_Create).event));
  EXPECT_TRUE(fails(never_set.get(), PJRT_Error_Code_CANCELLED, "destroyed"));
}

TEST(Misuse, PiecesThatDoNotFitTheirBuffer) {
  Owned manager = shared_session().try_start_transfers(2).transfer_manager;
  for (int index : {-1, 2}) EXPECT_TRUE(fails(transfer(manager, index, {1}), kInvalid, "2 buffers"));
  for (int64_t offset : {int64_t{-4}, int64_t{5}, INT64_MAX}) {
    EXPECT_TRUE(fails(transfer(manager, 0, {1}, offset), kInvalid, "8 bytes"));
  }
  EXPECT_EQ(transfer(manager, 0, {1}, 4), Status());
  EXPECT_TRUE(fails(transfer(manager, 0, {1}), kTooLate, "last"));
  const Buffer half = retrieve(manager, 0), unfilled = retrieve(manager, 1);
  EXPECT_EQ(download(half), (Floats{0, 1}));
  EXPECT_TRUE(fails(TRY(AsyncHostToDeviceTransferManager_RetrieveBuffer, .transfer_manager = manager).status, kTooLate,
                    "once"));

  // More calls than a queue holds: waiting for room would never end.
  const Loaded add = shared_session().compile(kAdd);
  Buffer sum;
  for (int call = 0; call < 1000; ++call) sum = execute(add, {half, unfilled});
  manager.reset();
  EXPECT_TRUE(fails(await(ready_event(sum)), PJRT_Error_Code_CANCELLED, "destroyed"));
}

TEST(Misuse, TooFewOrTooManyBytesForAProgram) {
  const auto outcome_of = [](const std::vector<Floats>& chunks) {
    Exchange exchange(shared_session());
    Owned stream = exchange.stream();
    for (const Floats& chunk : chunks) add_chunk(stream, chunk);
    stream.reset();
    return exchange.call.outcome();
  };
  EXPECT_TRUE(fails(outcome_of({{7}}), kInvalid, "channel 2: the host gave only 4 of 8 bytes"));
  EXPECT_TRUE(fails(outcome_of({{7}, {8, 9}}), kInvalid, "8 bytes where 4 were left"));
  EXPECT_EQ(outcome_of({{3, 4}}), Status());
}

}  // namespace
}  // namespace conformance
