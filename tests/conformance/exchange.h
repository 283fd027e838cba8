// A call that talks to its host.
#pragma once

#include "tests/conformance/host.h"

namespace conformance {

// Sends {1, 2} and {2, 4}, and returns the two floats that it then receives.
class Exchange {
 public:
  // With a `refusal`, the host answers a send with that error.
  explicit Exchange(const Session& session, std::string refusal = {});

  PJRT_CopyToDeviceStream* stream() { return stream_.get(); }  // Waits for the program to open it.

  std::vector<Floats> sent;
  Call call;  // Its status is the compiler's where that refused.

 private:
  static PJRT_Error* on_send(PJRT_Chunk* chunk, PJRT_CallbackError* make_error, size_t bytes, bool, void* self);

  const std::string refusal_;
  std::promise<PJRT_CopyToDeviceStream*> opened_;
  std::future<PJRT_CopyToDeviceStream*> stream_ = opened_.get_future();
};

Status add_chunk(PJRT_CopyToDeviceStream* stream, const Floats& values);

}  // namespace conformance
