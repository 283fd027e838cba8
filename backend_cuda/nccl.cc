#include "backend_cuda/nccl.h"

#include <fmt/format.h>

#include <optional>
#include <thread>

#include "backend_cuda/libraries.h"
#include "backend_cuda/nccl_api.h"

namespace pumice::cuda {
namespace {

constexpr std::chrono::milliseconds kTimeToFlush(2000), kFlushPause(1);

bool is_recent_nccl(void* file) {
  const auto get_version =
      reinterpret_cast<decltype(nccl::Library::ncclGetVersion)>(find_symbol(file, "ncclGetVersion"));
  int version = 0;
  return get_version && get_version(&version) == nccl::Status::kSuccess && version >= nccl::kOldestVersion;
}

const std::optional<nccl::Library>& nccl_library() {
  static const std::optional<nccl::Library> opened = []() -> std::optional<nccl::Library> {
    void* file = open_nvidia_library("nccl", 2);
    if (!file || !is_recent_nccl(file)) return std::nullopt;
    nccl::Library bound;
#define PUMICE_NCCL_BIND(symbol, ...) bind(bound.symbol, file, #symbol);
    PUMICE_NCCL_FUNCTIONS(PUMICE_NCCL_BIND)
    PUMICE_NCCL_BIND(ncclGetErrorString)
#undef PUMICE_NCCL_BIND
    return bound;
  }();
  return opened;
}

void check_nccl(nccl::Status status, const char* where) {
  if (status == nccl::Status::kSuccess || status == nccl::Status::kInProgress) return;
  fail(Code::kUnavailable, "NCCL failed in {}: {}. Another process may have died. NCCL_DEBUG=WARN tells more", where,
       nccl_library()->ncclGetErrorString(status));
}

#define PUMICE_NCCL_CALL(symbol, ...) check_nccl(nccl_library()->symbol(__VA_ARGS__), #symbol)

// No call of it blocks, since one that did could not be aborted.
class NcclCommunicator : public Communicator {
 public:
  NcclCommunicator(const CudaImporter::Destination& card, const nccl::UniqueId& id, int rank, int ranks)
      : context_(card.context), stream_(card.stream) {
    const Current current(context_);
    nccl::Config config;
    PUMICE_NCCL_CALL(ncclCommInitRankConfig, &handle_, ranks, id, rank, &config);
  }

  // What has left the card may not have left the host yet.
  ~NcclCommunicator() override {
    if (!handle_) return;
    const Current current(context_);
    const auto deadline = std::chrono::steady_clock::now() + kTimeToFlush;
    if (state() == nccl::Status::kSuccess) nccl_library()->ncclCommFinalize(handle_);
    while (state() == nccl::Status::kInProgress && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(kFlushPause);
    nccl_library()->ncclCommAbort(handle_);
  }

  void start(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    const Current current(context_);
    const nccl::Library& api = *nccl_library();
    PUMICE_NCCL_CALL(ncclGroupStart);
    // A group must be ended, and it then reports the errors of its calls.
    for (const auto& [peer, region] : sends) {
      if (region.bytes > 0) api.ncclSend(region.address(), region.bytes, nccl::DataType::kU8, peer, handle_, stream_);
    }
    for (const auto& [peer, region] : receives) {
      if (region.bytes > 0) api.ncclRecv(region.address(), region.bytes, nccl::DataType::kU8, peer, handle_, stream_);
    }
    PUMICE_NCCL_CALL(ncclGroupEnd);
  }

  bool is_settled() override {
    const Current current(context_);
    const nccl::Status status = state();
    check_nccl(status, "a transfer");
    return status == nccl::Status::kSuccess;
  }

  void abort() override {
    const Current current(context_);
    if (handle_) nccl_library()->ncclCommAbort(std::exchange(handle_, nullptr));
  }

 private:
  nccl::Status state() const {
    nccl::Status state = nccl::Status::kSuccess;
    const nccl::Status status = nccl_library()->ncclCommGetAsyncError(handle_, &state);
    return status == nccl::Status::kSuccess ? state : status;
  }

  const Context& context_;
  const StreamHandle stream_;
  nccl::Handle handle_ = nullptr;
};

}  // namespace

bool NcclFabric::is_installed() { return nccl_library().has_value(); }

std::string NcclFabric::card() const { return fmt::format("{:02x}", fmt::join(card_.card(), "")); }

std::string NcclFabric::make_id() {
  const Current current(open_().context);
  nccl::UniqueId id;
  PUMICE_NCCL_CALL(ncclGetUniqueId, &id);
  return {id.bytes, sizeof id.bytes};
}

std::unique_ptr<Communicator> NcclFabric::join(const std::string& id, int rank, int ranks) {
  nccl::UniqueId unique;
  id.copy(unique.bytes, sizeof unique.bytes);
  return std::make_unique<NcclCommunicator>(open_(), unique, rank, ranks);
}

}  // namespace pumice::cuda
