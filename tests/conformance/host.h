// A small host: handles that destroy themselves, and the steps that most tests take.
#pragma once

#include <future>
#include <utility>
#include <vector>

#include "tests/conformance/library.h"

namespace conformance {

using Floats = std::vector<float>;
using Dims = std::vector<int64_t>;
using TransferManager = PJRT_AsyncHostToDeviceTransferManager;

Status destroy(PJRT_Client* client);
Status destroy(PJRT_Buffer* buffer);
Status destroy(PJRT_Event* event);
Status destroy(PJRT_Executable* executable);
Status destroy(PJRT_LoadedExecutable* executable);
Status destroy(PJRT_CopyToDeviceStream* stream);
Status destroy(TransferManager* manager);

template <typename T>
class Owned {
 public:
  Owned(T* handle = nullptr) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(other.release()) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() { reset(); }

  operator T*() const { return handle_; }
  T* release() { return std::exchange(handle_, nullptr); }
  // Gives the handle, which is stale by then.
  T* reset() {
    if (handle_) {
      EXPECT_EQ(destroy(handle_), Status());
    }
    return release();
  }

 private:
  T* handle_;
};

using Buffer = Owned<PJRT_Buffer>;
using Event = Owned<PJRT_Event>;
using Executable = Owned<PJRT_Executable>;
using Loaded = Owned<PJRT_LoadedExecutable>;

// Field 3 of a CompileOptionsProto holds the build options, whose fields 4 and 5 count replicas and partitions.
constexpr std::string_view kOneDevice = "\x1a\x04\x20\x01\x28\x01";

// These take two arrays of two floats, and give their sum. The second may overwrite its first argument.
extern const std::string kAdd, kAddInPlace;

// A client, and its first device.
struct Session {
  Session();

  PJRT_Client_BufferFromHostBuffer_Args upload_args(const void* data, const Dims& dims) const;
  Buffer upload(const Floats& values) const;
  Reply<PJRT_Client_Compile_Args> try_compile(std::string_view code, std::string_view options = kOneDevice,
                                              std::string_view format = "mlir") const;
  Loaded compile(std::string_view code, std::string_view options = kOneDevice) const;
  // Of `count` buffers of two floats.
  Reply<PJRT_Client_CreateBuffersForAsyncHostToDevice_Args> try_start_transfers(size_t count) const;

  Owned<PJRT_Client> client;
  std::vector<PJRT_Device*> devices;
  PJRT_Device* device;
  PJRT_Memory* memory;
};

const Session& shared_session();  // Opening a client takes longer than most tests.
void close_shared_session();

Buffer upload_with(const PJRT_Client_BufferFromHostBuffer_Args& args);  // Waits until the host's array is free.
Event ready_event(PJRT_Buffer* buffer);
Status await(PJRT_Event* event);
std::future<Status> when_ready(PJRT_Event* event);  // Through a callback.
std::string download_bytes(PJRT_Buffer* buffer);
Floats download(PJRT_Buffer* buffer);
bool is_deleted(PJRT_Buffer* buffer);
Executable executable_of(PJRT_LoadedExecutable* loaded);
std::string serialize(PJRT_Executable* executable);
Buffer retrieve(TransferManager* manager, int index);
Status transfer(TransferManager* manager, int index, const Floats& values, int64_t offset = 0, bool is_last = true);

struct CallOptions {
  Dims kept;
  std::vector<PJRT_SendCallbackInfo> sends;
  std::vector<PJRT_RecvCallbackInfo> receives;
  PJRT_Device* device = nullptr;
  size_t results = 1;
};

struct Call {
  Status status;
  std::vector<Buffer> results;
  Event done;

  Status outcome() const { return status.ok() ? await(done) : status; }  // A library may refuse a call at either point.
};

// Zeroed, and as long as the fields that the header leaves out need.
struct FullExecuteOptions {
  PJRT_ExecuteOptions known{.struct_size = sizeof(FullExecuteOptions)};
  char others[128] = {};
};

Call try_execute(PJRT_LoadedExecutable* executable, const std::vector<PJRT_Buffer*>& arguments,
                 CallOptions options = {});
// Of a program with one result. It does not wait.
Buffer execute(PJRT_LoadedExecutable* executable, const std::vector<PJRT_Buffer*>& arguments, CallOptions options = {});

// Runs each test for a host of each age.
class AnyHost : public testing::TestWithParam<HostAge> {
 protected:
  AnyHost() { host_age = GetParam(); }
  ~AnyHost() override { host_age = HostAge::kSame; }

  const Session& session = shared_session();
};

inline std::string age_name(const testing::TestParamInfo<HostAge>& info) {
  return info.param == HostAge::kSame ? "SameHost" : "NewerHost";
}

}  // namespace conformance

#define FOR_ANY_HOST(suite) \
  using suite = AnyHost;    \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(HostAge::kSame, HostAge::kNewer), age_name)
