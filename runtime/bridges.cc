#include "runtime/bridges.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>
#include <utility>

#include "runtime/bridge.h"

namespace pumice {
namespace {

// A channel's slot is a power of two between these two, so that a few bridges serve every size.
constexpr int64_t kLeastChannelSlotBytes = 64 << 10, kMostChannelSlotBytes = 64 << 20;
// A bridge has as many as fit in this many bytes, within these bounds.
constexpr int64_t kChannelBridgeBytes = 32 << 20, kLeastChannelSlots = 2, kMostChannelSlots = 16;

struct BridgeKind {
  int64_t bytes = 0;
  int64_t slots = Bridge::kSlotsForCopies;
  bool is_for_channels = false;
};

struct Attempt {
  std::shared_ptr<Bridge> bridge;
  Outcome refusal;

  // Only exhausted memory may pass.
  bool is_final() const { return bridge || (refusal && refusal->code() != Code::kResourceExhausted); }
};

// Never destroyed, as a host may close its devices from its own exit handlers.
struct Attempts {
  std::mutex mutex;
  // The number is the size of a slot for channels, or 0.
  std::map<std::tuple<const Executor*, const Executor*, int64_t>, Attempt> by_exporter_and_importer;
};

Attempts& attempts() {
  static auto* all = new Attempts;
  return *all;
}

bool exports_to(Executor& exporter, Executor& importer) {
  return dynamic_cast<Exporter*>(exporter.sharing()) && dynamic_cast<Importer*>(importer.sharing());
}

std::shared_ptr<Bridge> find_or_build(const std::shared_ptr<Executor>& exporter,
                                      const std::shared_ptr<Executor>& importer, const BridgeKind& kind) {
  const int64_t slot_bytes = kind.is_for_channels ? kind.bytes / kind.slots : 0;
  const std::lock_guard lock(attempts().mutex);
  Attempt& attempt = attempts().by_exporter_and_importer[{exporter.get(), importer.get(), slot_bytes}];
  if (attempt.is_final()) return attempt.bridge;
  attempt.refusal = outcome_of([&] {
    if (exporter->sharing()->card() != importer->sharing()->card()) {
      fail(Code::kUnavailable, "{} and {} are different cards", exporter->info().name, importer->info().name);
    }
    attempt.bridge = std::make_shared<Bridge>(exporter, importer, kind.bytes, kind.slots);
  });
  return attempt.bridge;
}

std::shared_ptr<Bridge> find_either_way(const std::shared_ptr<Executor>& one, const std::shared_ptr<Executor>& other,
                                        const BridgeKind& kind) {
  if (exports_to(*one, *other)) return find_or_build(one, other, kind);
  if (exports_to(*other, *one)) return find_or_build(other, one, kind);
  return nullptr;
}

}  // namespace

std::shared_ptr<Bridge> find_bridge(const std::shared_ptr<Executor>& one, const std::shared_ptr<Executor>& other,
                                    int64_t bytes) {
  return find_either_way(one, other, {bytes});
}

std::shared_ptr<Bridge> find_channel_bridge(const std::shared_ptr<Executor>& one,
                                            const std::shared_ptr<Executor>& other, int64_t message_bytes) {
  if (message_bytes == 0 || message_bytes > kMostChannelSlotBytes) return nullptr;
  const auto slot_bytes =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(message_bytes, kLeastChannelSlotBytes)));
  const int64_t slots = std::clamp(kChannelBridgeBytes / slot_bytes, kLeastChannelSlots, kMostChannelSlots);
  return find_either_way(one, other, {slots * slot_bytes, slots, true});
}

void forget_bridges(const Executor& executor) {
  const std::lock_guard lock(attempts().mutex);
  std::erase_if(attempts().by_exporter_and_importer, [&](const auto& entry) {
    return std::get<0>(entry.first) == &executor || std::get<1>(entry.first) == &executor;
  });
}

std::vector<std::string> bridge_refusals() {
  const std::lock_guard lock(attempts().mutex);
  std::vector<std::string> reasons;
  std::pair<const Executor*, const Executor*> explained;
  for (const auto& [key, attempt] : attempts().by_exporter_and_importer) {
    const std::pair executors(std::get<0>(key), std::get<1>(key));
    if (attempt.refusal && std::exchange(explained, executors) != executors)
      reasons.emplace_back(attempt.refusal->what());
  }
  return reasons;
}

}  // namespace pumice
