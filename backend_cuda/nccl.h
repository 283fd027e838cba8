// Transfers between cards of different processes through NCCL, where it is installed.
#pragma once

#include "backend_cuda/importer.h"
#include "runtime/hosts/fabric.h"

namespace pumice::cuda {

class NcclFabric : public Fabric {
 public:
  // `open` is called only once it is used, as a context holds memory on the card.
  NcclFabric(const Sharing& card, std::function<CudaImporter::Destination()> open)
      : card_(card), open_(std::move(open)) {}

  static bool is_installed();  // The first call opens the library, which is slow.

  std::string card() const override;
  std::string make_id() override;
  std::unique_ptr<Communicator> join(const std::string& id, int rank, int ranks) override;

 private:
  const Sharing& card_;
  const std::function<CudaImporter::Destination()> open_;
};

}  // namespace pumice::cuda
