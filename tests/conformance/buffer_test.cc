// Arrays on their way to a device, there, and back.
#include <algorithm>
#include <numeric>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

FOR_ANY_HOST(Buffers);

TEST_P(Buffers, DescribeThemselves) {
  const Floats values(6);
  const Dims dims = {2, 3};
  const Buffer buffer = upload_with(session.upload_args(values.data(), dims));
  EXPECT_EQ(CALL(Buffer_ElementType, .buffer = buffer).type, PJRT_Buffer_Type_F32);
  const auto padded = CALL(Buffer_Dimensions, .buffer = buffer);
  EXPECT_EQ(Dims(padded.dims, padded.dims + padded.num_dims), dims);
  const auto unpadded = CALL(Buffer_UnpaddedDimensions, .buffer = buffer);
  EXPECT_EQ(Dims(unpadded.unpadded_dims, unpadded.unpadded_dims + unpadded.num_dims), dims);
  EXPECT_EQ(CALL(Buffer_DynamicDimensionIndices, .buffer = buffer, .num_dynamic_dims = 9).num_dynamic_dims, 0);
  EXPECT_GE(CALL(Buffer_OnDeviceSizeInBytes, .buffer = buffer).on_device_size_in_bytes, 24);
  EXPECT_EQ(CALL(Buffer_Device, .buffer = buffer).device, session.device);
  EXPECT_EQ(CALL(Buffer_Memory, .buffer = buffer).memory, session.memory);
  EXPECT_FALSE(is_deleted(buffer));

  const auto found = TRY(Buffer_GetMemoryLayout, .buffer = buffer);
  if (!is_offered(found.status)) return;
  const PJRT_Buffer_MemoryLayout_Tiled& tiled = found.layout.tiled;
  ASSERT_EQ(found.layout.type, PJRT_Buffer_MemoryLayout_Type_Tiled);
  EXPECT_EQ(Dims(tiled.minor_to_major, tiled.minor_to_major + tiled.minor_to_major_size), (Dims{1, 0}));
}

TEST_P(Buffers, KeepTheBytesOfEveryCommonTypeAndShape) {
  constexpr std::pair<PJRT_Buffer_Type, int> kTypes[] = {
      {PJRT_Buffer_Type_PRED, 1}, {PJRT_Buffer_Type_S8, 1},     {PJRT_Buffer_Type_S16, 2},
      {PJRT_Buffer_Type_S32, 4},  {PJRT_Buffer_Type_S64, 8},    {PJRT_Buffer_Type_U8, 1},
      {PJRT_Buffer_Type_U16, 2},  {PJRT_Buffer_Type_U32, 4},    {PJRT_Buffer_Type_U64, 8},
      {PJRT_Buffer_Type_F16, 2},  {PJRT_Buffer_Type_F32, 4},    {PJRT_Buffer_Type_F64, 8},
      {PJRT_Buffer_Type_BF16, 2}, {PJRT_Buffer_Type_C64, 8},    {PJRT_Buffer_Type_C128, 16},
      {PJRT_Buffer_Type_U4, 1},   {PJRT_Buffer_Type_F8E5M2, 1}, {PJRT_Buffer_Type_F8E4M3FN, 1}};
  for (const auto& [type, width] : kTypes) {
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{3, 0}, Dims{7}, Dims{3, 1, 5}}) {
      std::string bytes(std::reduce(dims.begin(), dims.end(), int64_t{width}, std::multiplies()), 0);
      const int values = type == PJRT_Buffer_Type_PRED ? 2 : 13;
      for (size_t k = 0; k < bytes.size(); ++k) bytes[k] = static_cast<char>((k + 1) % values);
      auto args = session.upload_args(bytes.data(), dims);
      args.type = type;
      const Buffer buffer = upload_with(args);
      EXPECT_EQ(CALL(Buffer_ElementType, .buffer = buffer).type, type);
      EXPECT_EQ(download_bytes(buffer), bytes) << "type " << type << " of rank " << dims.size();
    }
  }
}

TEST_P(Buffers, FollowTheHostsStrides) {
  const Floats values = {0, 1, 2, 3, 4, 5};
  const auto read = [&](int first, const Dims& dims, const Dims& strides) {
    auto args = session.upload_args(&values[first], dims);
    args.byte_strides = strides.data();
    args.num_byte_strides = strides.size();
    return download(upload_with(args));
  };
  EXPECT_EQ(read(0, {3, 2}, {4, 12}), (Floats{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(read(1, {3}, {8}), (Floats{1, 3, 5}));
  EXPECT_EQ(read(5, {3}, {-4}), (Floats{5, 4, 3}));
  EXPECT_EQ(read(2, {2, 2}, {0, 4}), (Floats{2, 3, 2, 3}));
}

TEST_P(Buffers, AreDoneWithTheHostsArrayWhenTheySaySo) {
  for (const int64_t count : {4, 1 << 21}) {
    for (const auto semantics : {PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
                                 PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes}) {
      Floats values(count, 3);
      const Dims dims = {count};
      auto args = session.upload_args(values.data(), dims);
      args.host_buffer_semantics = semantics;
      const auto started = CALL(Client_BufferFromHostBuffer, args);
      const Buffer buffer = started.buffer;
      const Event released = started.done_with_host_buffer;
      if (semantics != PJRT_HostBufferSemantics_kImmutableOnlyDuringCall) CALL(Event_Await, .event = released);
      std::ranges::fill(values, 0);
      EXPECT_TRUE(download(buffer) == Floats(count, 3)) << count << " floats with semantics " << semantics;
    }
  }
}

TEST_P(Buffers, ThatMayShareTheHostsArrayReleaseItByTheirEnd) {
  alignas(64) const float values[16] = {1, 2};
  const Dims dims = {2};
  auto args = session.upload_args(values, dims);
  args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableZeroCopy;
  const auto started = CALL(Client_BufferFromHostBuffer, args);
  EXPECT_EQ(download(Buffer(started.buffer)), (Floats{1, 2}));
  EXPECT_EQ(await(Event(started.done_with_host_buffer)), Status());
}

TEST_P(Buffers, CanBeMadeInAndCopiedToEveryMemory) {
  const Floats values = {5, 6};
  const Dims dims = {2};
  const Buffer source = session.upload(values);
  const auto all = CALL(Client_AddressableMemories, .client = session.client);
  for (PJRT_Memory* memory : std::span(all.addressable_memories, all.num_addressable_memories)) {
    if (memory == session.memory) continue;
    auto args = session.upload_args(values.data(), dims);
    args.device = nullptr;
    args.memory = memory;
    const Buffer made = upload_with(args);
    const Buffer copied = CALL(Buffer_CopyToMemory, .buffer = source, .dst_memory = memory).dst_buffer;
    for (PJRT_Buffer* buffer : std::vector<PJRT_Buffer*>{made, copied}) {
      EXPECT_EQ(CALL(Buffer_Memory, .buffer = buffer).memory, memory);
      EXPECT_EQ(download(buffer), values);
    }
  }
}

TEST_P(Buffers, AreCopiedToAnotherDeviceThoughTheSourceIsDestroyed) {
  if (session.devices.size() < 2) GTEST_SKIP() << "there is one device";
  const Buffer copy =
      CALL(Buffer_CopyToDevice, .buffer = session.upload({5, 6}), .dst_device = session.devices[1]).dst_buffer;
  EXPECT_EQ(CALL(Buffer_Device, .buffer = copy).device, session.devices[1]);
  EXPECT_EQ(download(copy), (Floats{5, 6}));
}

TEST_P(Buffers, RefuseADestinationThatIsTooSmall) {
  float room[2] = {};
  EXPECT_TRUE(fails(TRY(Buffer_ToHostBuffer, .src = session.upload({1, 2}), .dst = room, .dst_size = 4).status,
                    PJRT_Error_Code_INVALID_ARGUMENT));
  EXPECT_EQ(room[1], 0);
}

TEST_P(Buffers, OnceDeletedKeepTheirShapeAndGiveNoData) {
  const Buffer buffer = session.upload({1, 2});
  for (int times = 0; times < 2; ++times) CALL(Buffer_Delete, .buffer = buffer);
  EXPECT_TRUE(is_deleted(buffer));
  EXPECT_EQ(CALL(Buffer_Dimensions, .buffer = buffer).dims[0], 2);
  float room[2] = {};
  const auto read = TRY(Buffer_ToHostBuffer, .src = buffer, .dst = room, .dst_size = sizeof room);
  EXPECT_FALSE((read.status.ok() ? await(Event(read.event)) : read.status).ok());
}

TEST_P(Buffers, HaveAnAddressThatTheHostCanReadIfTheyAreOnTheCpu) {
  const Buffer buffer = session.upload({1, 2}), other = session.upload({3, 4});
  ASSERT_EQ(await(ready_event(buffer)), Status());
  const uintptr_t address = CALL(Buffer_UnsafePointer, .buffer = buffer).buffer_pointer;
  EXPECT_NE(address, CALL(Buffer_UnsafePointer, .buffer = other).buffer_pointer);
  if (CALL(Buffer_IsOnCpu, .buffer = buffer).is_on_cpu) {
    EXPECT_EQ(reinterpret_cast<const float*>(address)[1], 2);
  }
}

TEST_P(Buffers, CountTheirExternalReferences) {
  const Buffer buffer = session.upload({1, 2});
  const auto first = TRY(Buffer_IncreaseExternalReferenceCount, .buffer = buffer);
  SKIP_UNLESS_OFFERED(first.status);
  CALL(Buffer_IncreaseExternalReferenceCount, .buffer = buffer);
  for (int times = 0; times < 2; ++times) CALL(Buffer_DecreaseExternalReferenceCount, .buffer = buffer);
  EXPECT_FALSE(TRY(Buffer_DecreaseExternalReferenceCount, .buffer = buffer).status.ok());
}

TEST_P(Buffers, AViewSharesMemoryThatAnExternalReferenceKeeps) {
  const Buffer buffer = session.upload({1, 2});
  ASSERT_EQ(await(ready_event(buffer)), Status());
  const auto held = TRY(Buffer_IncreaseExternalReferenceCount, .buffer = buffer);
  SKIP_UNLESS_OFFERED(held.status);
  void* address = CALL(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer).device_memory_ptr;
  CALL(Buffer_Delete, .buffer = buffer);
  const Buffer next = session.upload({10, 20});

  const int64_t two = 2;
  std::promise<void*> released;
  const auto release = [](void* pointer, void* promise) {
    static_cast<std::promise<void*>*>(promise)->set_value(pointer);
  };
  Buffer view = CALL(Client_CreateViewOfDeviceBuffer, .client = session.client, .device_buffer_ptr = address,
                     .dims = &two, .num_dims = 1, .element_type = PJRT_Buffer_Type_F32, .on_delete_callback = release,
                     .on_delete_callback_arg = &released, .memory = session.memory)
                    .buffer;
  EXPECT_EQ(CALL(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = view).device_memory_ptr, address);
  EXPECT_EQ(download(execute(session.compile(kAdd), {view, next})), (Floats{11, 22}));
  view.reset();
  EXPECT_EQ(released.get_future().get(), address);
  CALL(Buffer_DecreaseExternalReferenceCount, .buffer = buffer);
}

}  // namespace
}  // namespace conformance
