// How a client finds those of other processes: by the host's options and its key-value callbacks.
#pragma once

#include <string_view>

#include "plugin_api/include/pumice_pjrt.h"
#include "runtime/hosts/cluster.h"

namespace pumice::plugin {

// Every process must make its clients of one `platform` in the same order. Throws kInvalidArgument.
Rendezvous rendezvous_of(const PJRT_Client_Create_Args& args, std::string_view platform, int64_t process,
                         int64_t processes);

}  // namespace pumice::plugin
