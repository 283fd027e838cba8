// One card, through CUDA's driver API.
#pragma once

#include <optional>

#include "backend_cuda/blas.h"
#include "backend_cuda/context.h"
#include "backend_cuda/importer.h"
#include "backend_cuda/nccl.h"
#include "backend_cuda/nvrtc.h"
#include "backend_cuda/recording.h"
#include "backend_cuda/timeline.h"
#include "runtime/executor.h"

namespace pumice::cuda {

class CudaExecutor : public Executor {
 public:
  CudaExecutor(Ordinal card, DeviceInfo info, ExecutorLimits limits, Nvrtc nvrtc);

  const DeviceInfo& info() const override { return info_; }
  const ExecutorLimits& limits() const override { return limits_; }
  std::string compiler_identity() const override;
  std::string compile(const std::string& source) const override;
  void start_compiler() const override { nvrtc_.start(); }
  std::unique_ptr<LoadedKernel> load(const Kernel& kernel, const std::string& binary) override;
  void wait(Ticket ticket) override;
  void cancel_loops() override;
  Sharing* sharing() override { return &importer_; }
  Fabric* fabric() override { return NcclFabric::is_installed() ? &fabric_ : nullptr; }

  std::unique_ptr<Block> allocate(MemoryKind kind, int64_t bytes) override;
  std::unique_ptr<Recording> record(const Commands& commands, DeviceAddress table) override;
  std::unique_ptr<Recording> record_timed(const Commands& commands, DeviceAddress table) override;
  std::unique_ptr<Recording> record_library_call(const LaunchThunk& launch, bool timed) override;
  std::vector<double> read_durations(const Recording& recording) override;
  void copy(const Region& to, const Region& from) override;
  void fill(const Region& region, uint32_t word) override;
  void replay(const Recording& recording) override;
  void submit(Ticket ticket) override;

 private:
  // What holds memory on the card. A process that only lists its devices never makes it.
  struct Session {
    explicit Session(Ordinal card);

    Context context;
    OwnedStream stream;
    Timeline timeline;
    Blas blas;
    std::optional<CudaKernel> condition_kernel;
  };

  Session& session();
  CudaImporter::Destination open_stream() { return {session().context, session().stream.get()}; }
  void use_timeline(const std::function<void(Timeline&)>& use);
  const CudaKernel& condition_kernel();
  DeviceAddress cancel_word();
  void publish_cancellation() const;

  const Ordinal card_;
  const DeviceInfo info_;
  const ExecutorLimits limits_;
  const Nvrtc nvrtc_;
  std::mutex session_mutex_;
  std::optional<Session> session_;
  CudaImporter importer_{card_, std::bind_front(&CudaExecutor::open_stream, this)};
  NcclFabric fabric_{importer_, std::bind_front(&CudaExecutor::open_stream, this)};
  std::mutex cancel_mutex_;
  std::unique_ptr<Block> cancel_word_;  // Pinned, so that the host can set it while the stream is busy.
  bool cancelled_ = false;
};

}  // namespace pumice::cuda
