// What hosts other than JAX can do, and the mistakes that JAX catches before they reach a plugin.
#include <cstring>
#include <future>
#include <vector>

#include "tests/plugin/host.h"

namespace pumice {
namespace {

constexpr auto kInvalid = PJRT_Error_Code_INVALID_ARGUMENT;
constexpr auto kUnimplemented = PJRT_Error_Code_UNIMPLEMENTED;

constexpr std::string_view kAdd = R"(
func.func @main(%a: tensor<2xf32> {tf.aliasing_output = 0 : i32}, %b: tensor<2xf32>) -> tensor<2xf32> {
  %sum = stablehlo.add %a, %b : tensor<2xf32>
  return %sum : tensor<2xf32>
})";

using Floats = std::vector<float>;

// One client, and what was made with it.
class Session {
 public:
  Session() : client(call(api().PJRT_Client_Create, {}).client) {}
  Session(const Session&) = delete;
  ~Session() {
    for (PJRT_Buffer* buffer : buffers_) call(api().PJRT_Buffer_Destroy, {.buffer = buffer});
    for (auto* executable : executables_) call(api().PJRT_LoadedExecutable_Destroy, {.executable = executable});
    call(api().PJRT_Client_Destroy, {.client = client});
  }

  PJRT_Client_BufferFromHostBuffer_Args upload_args(const void* data, const std::vector<int64_t>& dims) const {
    return {.data = data, .type = PJRT_Buffer_Type_F32, .dims = dims.data(), .num_dims = dims.size(), .device = device};
  }

  PJRT_Buffer* upload(const Floats& values) {
    const auto args = call(api().PJRT_Client_BufferFromHostBuffer, upload_args(values.data(), {std::ssize(values)}));
    call(api().PJRT_Event_Destroy, {.event = args.done_with_host_buffer});
    return own(args.buffer);
  }

  Status try_compile(std::string_view code, std::string_view options = {}, std::string_view format = "mlir") {
    const PJRT_Program program{sizeof(program), nullptr,       const_cast<char*>(code.data()),
                               code.size(),     format.data(), format.size()};
    PJRT_Client_Compile_Args args{sizeof(args), nullptr, client, &program, options.data(), options.size()};
    const Status status = take(api().PJRT_Client_Compile(&args));
    if (args.executable) executables_.push_back(args.executable);
    return status;
  }

  PJRT_LoadedExecutable* compile(std::string_view code) {
    if (const Status status = try_compile(code); status.code) throw std::runtime_error(status.message);
    return executables_.back();
  }

  // Runs a program of one result, which is then `result`.
  Status execute(PJRT_LoadedExecutable* executable, std::vector<PJRT_Buffer*> arguments,
                 std::vector<int64_t> kept = {}) {
    PJRT_SendCallbackInfo* send_list = sends.data();
    PJRT_RecvCallbackInfo* recv_list = receives.data();
    PJRT_ExecuteOptions options{.struct_size = sizeof(options),
                                .send_callbacks = &send_list,
                                .recv_callbacks = &recv_list,
                                .num_send_ops = sends.size(),
                                .num_recv_ops = receives.size(),
                                .non_donatable_input_indices = kept.data(),
                                .num_non_donatable_input_indices = kept.size()};
    PJRT_Buffer* const* inputs = arguments.data();
    PJRT_Buffer** outputs = &(result = nullptr);
    const Status status = attempt(api().PJRT_LoadedExecutable_Execute, {.executable = executable,
                                                                        .options = &options,
                                                                        .argument_lists = &inputs,
                                                                        .num_devices = 1,
                                                                        .num_args = arguments.size(),
                                                                        .output_lists = &outputs});
    own(result);
    return status;
  }

  PJRT_Buffer* own(PJRT_Buffer* buffer) { return buffers_.emplace_back(buffer); }

  PJRT_Client* const client;
  PJRT_Device* const device = call(api().PJRT_Client_LookupDevice, {.client = client}).device;
  PJRT_Buffer* result = nullptr;
  std::vector<PJRT_SendCallbackInfo> sends;
  std::vector<PJRT_RecvCallbackInfo> receives;

 private:
  std::vector<PJRT_Buffer*> buffers_;
  std::vector<PJRT_LoadedExecutable*> executables_;
};

Floats download(PJRT_Buffer* buffer) {
  const size_t bytes = call(api().PJRT_Buffer_ToHostBuffer, {.src = buffer}).dst_size;
  Floats values(bytes / sizeof(float));
  PJRT_Event* done =
      call(api().PJRT_Buffer_ToHostBuffer, {.src = buffer, .dst = values.data(), .dst_size = bytes}).event;
  call(api().PJRT_Event_Await, {.event = done});
  call(api().PJRT_Event_Destroy, {.event = done});
  return values;
}

bool is_deleted(PJRT_Buffer* buffer) { return call(api().PJRT_Buffer_IsDeleted, {.buffer = buffer}).is_deleted; }

class Client : public testing::Test, protected Session {};

const Pumice_Extension& own_extension() { return extension<Pumice_Extension>(PUMICE_EXTENSION_TYPE); }

TEST_F(Client, P3P4AProfiledCallAddsToTheCallersBufferAndARefusedOneChangesNothing) {
  PJRT_LoadedExecutable* add = compile(kAdd);
  const size_t count = call(own_extension().CounterCount, {.executable = add}).num_counters;
  ASSERT_EQ(count, 5);  // The entry, two parameters, the sum and the return.
  std::vector<int64_t> counters = {0, 0, 0, 0, 0, -7}, executions(count);
  PJRT_Buffer* arguments[] = {upload({1, 2}), upload({10, 20})};
  PJRT_Buffer *const *inputs = arguments, **outputs = arguments;
  const PJRT_LoadedExecutable_Execute_Args execute{sizeof(execute), nullptr, add, nullptr, &inputs, 1, 2, &outputs};
  const auto profile = [&](int64_t* buffer, size_t size) {
    return attempt(own_extension().ExecuteProfiled,
                   {.execute = &execute, .counters = buffer, .executions = executions.data(), .num_counters = size});
  };
  EXPECT_TRUE(fails(profile(counters.data(), count - 1), kInvalid, "has 5 counters"));
  EXPECT_TRUE(fails(profile(nullptr, count), kInvalid, "null pointer"));
  for (int run = 0; run < 2; ++run) {
    const int64_t before = counters[3];
    ASSERT_EQ(profile(counters.data(), count).message, "");
    own(arguments[0]);
    EXPECT_GT(counters[3], before);
  }
  EXPECT_EQ(counters, (std::vector<int64_t>{counters[3], 0, 0, counters[3], 0, -7}));
  EXPECT_EQ(executions, std::vector<int64_t>(count, 2));
  EXPECT_EQ(download(arguments[0]), (Floats{21, 42}));
}

TEST(Capture, BeginsAndEndsInTurn) {
  EXPECT_TRUE(fails(attempt(own_extension().EndCapture, {}), PJRT_Error_Code_FAILED_PRECONDITION, "not capturing"));
  call(own_extension().BeginCapture, {});
  EXPECT_TRUE(fails(attempt(own_extension().BeginCapture, {}), PJRT_Error_Code_FAILED_PRECONDITION, "already"));
  const Pumice_Report report = call(own_extension().EndCapture, {}).report;
  EXPECT_EQ(std::string_view(report.json, report.json_size), R"({"version":1,"profiles":[]})");
  report.deleter(report.storage);
}

TEST_F(Client, ConsumesADonatedArgumentUnlessTheCallKeepsIt) {
  PJRT_LoadedExecutable* add = compile(kAdd);
  PJRT_Buffer *a = upload({1, 2}), *b = upload({10, 20});
  ASSERT_EQ(execute(add, {a, b}, {0}).message, "");
  EXPECT_EQ(download(result), (Floats{11, 22}));
  EXPECT_EQ(download(a), (Floats{1, 2}));
  ASSERT_EQ(execute(add, {a, b}).message, "");
  EXPECT_EQ(download(result), (Floats{11, 22}));
  EXPECT_TRUE(is_deleted(a));
  EXPECT_FALSE(is_deleted(b));
}

TEST_F(Client, RefusesWrongArgumentsAndKeepsThem) {
  PJRT_LoadedExecutable* add = compile(kAdd);
  PJRT_Buffer *a = upload({1, 2}), *deleted = upload({3, 4});
  call(api().PJRT_Buffer_Delete, {.buffer = deleted});
  Session other;
  EXPECT_TRUE(fails(execute(add, {a}), kInvalid, "2 arguments"));
  EXPECT_TRUE(fails(execute(add, {a, upload({1, 2, 3})}), kInvalid, "tensor<3xf32>"));
  EXPECT_TRUE(fails(execute(add, {a, other.upload({1, 2})}), kInvalid, "device"));
  EXPECT_TRUE(fails(execute(add, {a, deleted}), kInvalid, "deleted"));
  EXPECT_TRUE(fails(execute(add, {a, a}), kInvalid, "donated"));
  EXPECT_TRUE(fails(execute(add, {a, nullptr}), kInvalid, "null"));
  call(api().PJRT_LoadedExecutable_Delete, {.executable = add});
  EXPECT_TRUE(fails(execute(add, {a, upload({3, 4})}), kInvalid, "executable has been deleted"));
  EXPECT_EQ(download(a), (Floats{1, 2}));
}

TEST_F(Client, RefusesWhatItCannotCompile) {
  EXPECT_TRUE(fails(try_compile(kAdd.substr(0, kAdd.size() / 2)), kInvalid, "line"));
  EXPECT_TRUE(fails(try_compile(kAdd, "", "hlo"), kUnimplemented, "\"hlo\""));
  // Field 3 holds the build options. Their field 5 counts partitions, and field 1 names a device.
  EXPECT_TRUE(fails(try_compile(kAdd, "\x1a\x02\x28\x02"), PJRT_Error_Code_NOT_FOUND, "no device 1"));
  EXPECT_TRUE(fails(try_compile(kAdd, "\x1a\x02\x08\x63"), PJRT_Error_Code_NOT_FOUND, "no device 99"));
  EXPECT_TRUE(fails(try_compile(kAdd, "\x1a\x7f"), kInvalid, "options are damaged"));
}

TEST_F(Client, RefusesImpossibleUploads) {
  const auto from_host = api().PJRT_Client_BufferFromHostBuffer;
  const float data[4] = {};
  EXPECT_TRUE(fails(attempt(from_host, upload_args(nullptr, {4})), kInvalid, "no data"));
  EXPECT_TRUE(fails(attempt(from_host, upload_args(data, {-2, -2})), kInvalid, "-2"));
  EXPECT_TRUE(fails(attempt(from_host, upload_args(data, {1LL << 32, 1LL << 32})), PJRT_Error_Code_RESOURCE_EXHAUSTED,
                    "limit"));

  const std::vector<int64_t> dims = {2, 2}, column_major = {0, 1};
  PJRT_Buffer_MemoryLayout layout{.tiled = {.minor_to_major = column_major.data(), .minor_to_major_size = 2}};
  auto args = upload_args(data, dims);
  args.device_layout = &layout;
  EXPECT_TRUE(fails(attempt(from_host, args), kUnimplemented, "row-major"));
  args.type = PJRT_Buffer_Type_S1;
  EXPECT_TRUE(fails(attempt(from_host, args), kUnimplemented, "element type"));
}

TEST_F(Client, RefusesADestinationThatIsTooSmall) {
  float one = 0;
  EXPECT_TRUE(fails(attempt(api().PJRT_Buffer_ToHostBuffer, {.src = upload({1, 2}), .dst = &one, .dst_size = 4}),
                    kInvalid, "needs 8 bytes"));
}

TEST_F(Client, IsDoneWithALargeHostArrayWhenTheCallReturns) {
  Floats values(4 << 20, 3.0f);
  PJRT_Buffer* buffer = upload(values);
  std::memset(values.data(), 0, values.size() * sizeof(float));
  EXPECT_TRUE(download(buffer) == Floats(values.size(), 3.0f));
}

TEST_F(Client, CopiesBetweenDevices) {
  Session other;
  const auto copied = call(api().PJRT_Buffer_CopyToDevice, {.buffer = upload({5, 6}), .dst_device = other.device});
  EXPECT_EQ(call(api().PJRT_Buffer_Device, {.buffer = other.own(copied.dst_buffer)}).device, other.device);
  EXPECT_EQ(download(copied.dst_buffer), (Floats{5, 6}));
}

TEST_F(Client, ADeletedBuffersEventCarriesTheError) {
  PJRT_Buffer* buffer = upload({1});
  call(api().PJRT_Buffer_Delete, {.buffer = buffer});
  PJRT_Event* event = call(api().PJRT_Buffer_ReadyEvent, {.buffer = buffer}).event;
  std::promise<Status> outcome;
  const auto keep = [](PJRT_Error* error, void* to) { static_cast<std::promise<Status>*>(to)->set_value(take(error)); };
  call(api().PJRT_Event_OnReady, {.event = event, .callback = keep, .user_arg = &outcome});
  EXPECT_TRUE(fails(outcome.get_future().get(), kInvalid, "deleted"));
  EXPECT_TRUE(fails(attempt(api().PJRT_Event_Error, {.event = event}), kInvalid, "deleted"));
  call(api().PJRT_Event_Destroy, {.event = event});
}

TEST_F(Client, WritesNothingPastAnOlderHostsStruct) {
  PJRT_Device_MemoryStats_Args args{.struct_size = offsetof(PJRT_Device_MemoryStats_Args, bytes_limit),
                                    .device = device,
                                    .bytes_in_use = -1,
                                    .bytes_limit = -1};
  ASSERT_EQ(api().PJRT_Device_MemoryStats(&args), nullptr);
  EXPECT_GE(args.bytes_in_use, 0);
  EXPECT_EQ(args.bytes_limit, -1);
}

TEST_F(Client, DescribesAnExecutablesResults) {
  PJRT_Executable* executable =
      call(api().PJRT_LoadedExecutable_GetExecutable, {.loaded_executable = compile(kAdd)}).executable;
  EXPECT_EQ(call(api().PJRT_Executable_OutputElementTypes, {.executable = executable}).output_types[0],
            PJRT_Buffer_Type_F32);
  const auto shapes = call(api().PJRT_Executable_OutputDimensions, {.executable = executable});
  ASSERT_EQ(shapes.num_outputs, 1);
  EXPECT_EQ(std::vector(shapes.dims, shapes.dims + shapes.dim_sizes[0]), std::vector<int64_t>{2});
  call(api().PJRT_Executable_Destroy, {.executable = executable});
}

// Sends its argument and that doubled on channel 1, and returns what comes on channel 2.
constexpr std::string_view kExchange = R"(
func.func @main(%a: tensor<2xf32>) -> tensor<2xf32> {
  %twice = stablehlo.add %a, %a : tensor<2xf32>
  %start = stablehlo.create_token : !stablehlo.token
  %sent = "stablehlo.send"(%a, %twice, %start) {is_host_transfer = true,
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 2>}
      : (tensor<2xf32>, tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
  %got:2 = "stablehlo.recv"(%sent) {is_host_transfer = true,
      channel_handle = #stablehlo.channel_handle<handle = 2, type = 3>}
      : (!stablehlo.token) -> (tensor<2xf32>, !stablehlo.token)
  return %got#0 : tensor<2xf32>
})";

class HostTransfers : public Client {
 protected:
  // The stream is filled by this thread, after the recv callback has returned.
  Status exchange(const std::vector<Floats>& chunks) {
    std::promise<PJRT_CopyToDeviceStream*> opened;
    sends = {{1, &sent, keep_chunk}};
    receives = {{2, &opened, [](PJRT_CopyToDeviceStream* stream, void* promise) {
                   static_cast<decltype(opened)*>(promise)->set_value(stream);
                 }}};
    if (Status refusal = execute(compile(kExchange), {upload({1, 2})}); refusal.code) return refusal;
    PJRT_CopyToDeviceStream* stream = opened.get_future().get();
    for (Floats values : chunks) {
      PJRT_Chunk chunk{values.data(), values.size() * sizeof(float)};
      const auto added = call(api().PJRT_CopyToDeviceStream_AddChunk, {.stream = stream, .chunk = &chunk});
      call(api().PJRT_Event_Destroy, {.event = added.transfer_complete});
    }
    call(api().PJRT_CopyToDeviceStream_Destroy, {.stream = stream});
    PJRT_Event* ready = call(api().PJRT_Buffer_ReadyEvent, {.buffer = result}).event;
    Status status = attempt(api().PJRT_Event_Await, {.event = ready});
    call(api().PJRT_Event_Destroy, {.event = ready});
    return status;
  }

  static PJRT_Error* keep_chunk(PJRT_Chunk* chunk, PJRT_CallbackError*, size_t bytes, bool, void* list) {
    const auto* values = static_cast<const float*>(chunk->data);
    const size_t count = bytes / sizeof(float);
    static_cast<std::vector<Floats>*>(list)->emplace_back(values, values + count);
    chunk->deleter(chunk->data, chunk->deleter_arg);
    return nullptr;
  }

  std::vector<Floats> sent;
};

TEST_F(HostTransfers, ArraysLeaveOneByOneAndArriveInAnyChunks) {
  ASSERT_EQ(exchange({{7}, {}, {8}}).message, "");
  EXPECT_EQ(sent, (std::vector<Floats>{{1, 2}, {2, 4}}));
  EXPECT_EQ(download(result), (Floats{7, 8}));
}

TEST_F(HostTransfers, TooFewOrTooManyBytesFailThatCallAlone) {
  EXPECT_TRUE(fails(exchange({{7}}), kInvalid, "channel 2: the host gave only 4 of 8 bytes"));
  EXPECT_TRUE(fails(exchange({{7}, {8, 9}}), kInvalid, "8 bytes where 4 were left"));
  ASSERT_EQ(exchange({{3, 4}}).message, "");
  EXPECT_EQ(download(result), (Floats{3, 4}));
}

TEST_F(Client, MemoriesKeepTheHostsDataUntilItIsReplaced) {
  PJRT_Memory* memory = call(api().PJRT_Device_DefaultMemory, {.device = device}).memory;
  int key = 0, times_destroyed = 0;
  EXPECT_EQ(memory->vtable->get_user_data(memory, &key), nullptr);
  memory->vtable->set_user_data(memory, &key, &times_destroyed, [](void* count) { ++*static_cast<int*>(count); });
  EXPECT_EQ(memory->vtable->get_user_data(memory, &key), &times_destroyed);
  memory->vtable->set_user_data(memory, &key, nullptr, nullptr);
  EXPECT_EQ(times_destroyed, 1);
}

}  // namespace
}  // namespace pumice
