// The bridges of this process: for each pair of executors, those that it has needed. Safe on any thread.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/executor.h"

namespace pumice {

class Bridge;

// Builds one of `bytes` at first use. Null where the executors are on different cards, or cannot share memory.
std::shared_ptr<Bridge> find_bridge(const std::shared_ptr<Executor>& one, const std::shared_ptr<Executor>& other,
                                    int64_t bytes);

// Likewise, for the channels whose messages are about `message_bytes` long. Also null where they are empty, or too long
// for memory to be set aside for them.
std::shared_ptr<Bridge> find_channel_bridge(const std::shared_ptr<Executor>& one,
                                            const std::shared_ptr<Executor>& other, int64_t message_bytes);

// The bridges go once their last copy has ended.
void forget_bridges(const Executor& executor);

// For each pair of an exporter and an importer that has no bridge, the reason.
std::vector<std::string> bridge_refusals();

}  // namespace pumice
