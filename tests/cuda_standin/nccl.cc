// The stand-in for NCCL. Ranks talk through named pipes in a new folder under TMPDIR, whose path is the unique id.
// As in a communicator that does not block, nothing happens until the caller has polled. A transfer that fails holds up
// its stream until the communicator is aborted.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "backend_cuda/nccl_api.h"
#include "tests/cuda_standin/memory.h"
#include "tests/cuda_standin/streams.h"

namespace pumice::standin::ranks {

using namespace nccl;
using nccl::DataType, nccl::Handle, nccl::Status;  // cuBLASLt has these names too.

#define PUMICE_STANDIN_DECLARE(symbol, ...) extern "C" [[gnu::visibility("default")]] Status symbol(__VA_ARGS__);
PUMICE_NCCL_FUNCTIONS(PUMICE_STANDIN_DECLARE)
#undef PUMICE_STANDIN_DECLARE

namespace {

struct PeerTransfer {
  bool is_send;
  int peer;
  DeviceAddress address;
  size_t bytes;
};

struct Rank : Object {
  static constexpr const char* kKind = "NCCL communicator";

  ~Rank() override {
    for (const auto* pipes : {&to, &from}) {
      for (const auto& [peer, pipe] : *pipes) close(pipe);
    }
  }

  std::string folder;
  int number = 0;
  std::map<int, int> to, from;  // By peer.
  std::set<int> unheard;        // The peers that have yet to greet it.
  std::vector<PeerTransfer> unqueued;
  StreamHandle stream = nullptr;
  std::atomic<Status> error = Status::kSuccess;

  bool is_busy() const { return !unheard.empty() || to.size() < from.size() || !unqueued.empty(); }
};

// One way between two ranks, for one group. Each transfer is its size, then its bytes.
struct Flow {
  std::string bytes;
  size_t moved = 0;
  std::vector<size_t> sizes;

  bool has_a_wrong_size() const {
    for (size_t start = 0; const size_t& size : sizes) {
      if (start + sizeof size > moved) break;
      if (std::memcmp(&bytes[start], &size, sizeof size) != 0) return true;
      start += sizeof size + size;
    }
    return false;
  }
};

struct OpenGroup {
  bool is_open = false;
  Handle handle = nullptr;
  std::vector<PeerTransfer> transfers;
};

thread_local OpenGroup open_group;

int open_pipe(const Rank& rank, int from, int to, int mode) {
  const std::string path = fmt::format("{}/{}-{}", rank.folder, from, to);
  mkfifo(path.c_str(), S_IRUSR | S_IWUSR);
  return open(path.c_str(), mode | O_NONBLOCK | O_CLOEXEC);
}

void greet_peers(Rank& rank) {
  char greeting = 0;
  for (const auto& [peer, pipe] : rank.from) {
    if (rank.unheard.contains(peer) && ::read(pipe, &greeting, 1) == 1) rank.unheard.erase(peer);
    if (rank.to.contains(peer)) continue;
    const int opened = open_pipe(rank, rank.number, peer, O_WRONLY);  // It fails until the peer reads.
    if (opened >= 0 && write(opened, &greeting, 1) == 1) rank.to[peer] = opened;
  }
}

// Tells whether the flow has ended well.
bool advance(Rank& rank, bool is_send, int peer, Flow& flow) {
  while (flow.moved < flow.bytes.size() && rank.error == Status::kSuccess) {
    char* next = &flow.bytes[flow.moved];
    const size_t left = flow.bytes.size() - flow.moved;
    const ssize_t moved = is_send ? write(rank.to.at(peer), next, left) : ::read(rank.from.at(peer), next, left);
    if (moved < 0 && errno == EAGAIN) return false;
    if (moved > 0) flow.moved += moved;
    if (moved <= 0) rank.error = Status::kRemoteError;
    if (flow.has_a_wrong_size()) rank.error = Status::kInvalidUsage;
  }
  return rank.error == Status::kSuccess;
}

void run_group(Rank& rank, const std::vector<PeerTransfer>& transfers, Context& context) {
  std::map<std::pair<bool, int>, Flow> flows;
  std::vector<std::function<void()>> deliveries;
  for (const auto& [is_send, peer, address, bytes] : transfers) {
    char* memory = reinterpret_cast<char*>(locate(context, address, bytes));
    if (!memory) return report_bad_access(context, is_send ? "ncclSend" : "ncclRecv", address, bytes);
    Flow& flow = flows[{is_send, peer}];
    flow.sizes.push_back(bytes);
    flow.bytes.append(reinterpret_cast<const char*>(&bytes), sizeof bytes).append(memory, bytes);
    if (is_send) continue;
    deliveries.emplace_back(
        [&flow, memory, count = bytes, start = flow.bytes.size() - bytes] { flow.bytes.copy(memory, count, start); });
  }
  for (; !rank.is_destroyed; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    bool have_ended = true;
    for (auto& [way, flow] : flows) have_ended &= advance(rank, way.first, way.second, flow);
    if (!have_ended) continue;
    for (const auto& deliver : deliveries) deliver();
    return;
  }
}

Status serve_nccl(const char* function, const std::function<void()>& body, Status success = Status::kSuccess) {
  return serve(function, body) == Result::kSuccess ? success : Status::kSystemError;
}

void add_to_group(const PeerTransfer& transfer, DataType type, Handle handle, StreamHandle stream) {
  const auto rank = find<Rank>(handle);
  require(open_group.is_open && type == DataType::kU8, "the stand-in moves only bytes, in groups");
  require(!open_group.handle || open_group.handle == handle, "a group of the stand-in has one communicator");
  require(!rank->is_busy(), "the communicator's last call is still in progress");
  require(rank->from.contains(transfer.peer), "rank {} has no peer {}", rank->number, transfer.peer);
  rank->stream = stream;
  open_group.handle = handle;
  open_group.transfers.push_back(transfer);
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] const char* ncclGetErrorString(Status status) {
  return status == Status::kRemoteError ? "the remote process has gone" : "a failure of the stand-in";
}

Status ncclGetVersion(int* version) {
  const char* posed = std::getenv("CUDA_STANDIN_NCCL_VERSION");
  *version = posed ? std::atoi(posed) : kOldestVersion;
  return Status::kSuccess;
}

Status ncclGetUniqueId(UniqueId* id) {
  return serve_nccl(__func__, [&] {
    const std::string pattern = std::filesystem::temp_directory_path() / "nccl-XXXXXX";
    *id = {};
    pattern.copy(id->bytes, sizeof id->bytes - 1);
    require(mkdtemp(id->bytes), "cannot make the folder {}", pattern);
  });
}

Status ncclCommInitRankConfig(Handle* handle, int count, UniqueId id, int number, Config* config) {
  const auto start = [&] {
    require(config->blocking == 0, "the stand-in never blocks");
    require(number >= 0 && number < count, "there is no rank {} of {}", number, count);
    const auto rank = create<Rank>(handle);
    rank->folder = id.bytes;
    rank->number = number;
    for (int peer = 0; peer < count; ++peer) {
      if (peer == number) continue;
      rank->from[peer] = open_pipe(*rank, peer, number, O_RDONLY);
      require(rank->from[peer] >= 0, "the id is not one of ncclGetUniqueId's");
      rank->unheard.insert(peer);
    }
  };
  return serve_nccl(__func__, start, Status::kInProgress);
}

Status ncclCommGetAsyncError(Handle handle, Status* status) {
  return serve_nccl(__func__, [&] {
    const auto rank = find<Rank>(handle);
    *status = rank->is_busy() ? Status::kInProgress : rank->error.load();
    greet_peers(*rank);
    if (rank->unqueued.empty()) return;
    enqueue(rank->stream, [rank, transfers = std::exchange(rank->unqueued, {})](Stream& runner) {
      run_group(*rank, transfers, *runner.context);
    });
  });
}

Status ncclCommFinalize(Handle handle) {
  return serve_nccl(__func__, [&] { require(!find<Rank>(handle)->is_busy(), "its last call is still in progress"); });
}

Status ncclCommAbort(Handle handle) {
  return serve_nccl(__func__, [&] { destroy<Rank>(handle); });
}

Status ncclGroupStart() {
  return serve_nccl(__func__, [&] { require(!std::exchange(open_group.is_open, true), "a group is open already"); });
}

Status ncclGroupEnd() {
  const auto end = [&] {
    OpenGroup group = std::exchange(open_group, {});
    require(group.is_open, "no group is open");
    if (group.handle) find<Rank>(group.handle)->unqueued = std::move(group.transfers);
  };
  return serve_nccl(__func__, end, Status::kInProgress);
}

Status ncclSend(DeviceAddress address, size_t count, DataType type, int peer, Handle handle, StreamHandle stream) {
  return serve_nccl(__func__, [&] { add_to_group({true, peer, address, count}, type, handle, stream); });
}

Status ncclRecv(DeviceAddress address, size_t count, DataType type, int peer, Handle handle, StreamHandle stream) {
  return serve_nccl(__func__, [&] { add_to_group({false, peer, address, count}, type, handle, stream); });
}

}  // extern "C"
}  // namespace pumice::standin::ranks
