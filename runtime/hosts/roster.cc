#include "runtime/hosts/roster.h"

#include <nlohmann/json.hpp>

#include "runtime/group/meeting.h"

namespace pumice {
namespace {

std::string listing_key(int process) { return fmt::format("process/{}", process); }

Listing parse_listing(const std::string& text, int process) {
  const nlohmann::json fields = nlohmann::json::parse(text);
  if (const std::string version = fields.at("version"); version != PUMICE_VERSION) {
    fail(Code::kFailedPrecondition, "process {} runs Pumice {}, and this one {}. All need the same version", process,
         version, PUMICE_VERSION);
  }
  Listing listing{{}, fields.at("device_problem"), fields.at("network_problem")};
  for (const nlohmann::json& device : fields.at("devices")) listing.devices.push_back({device.at(0), device.at(1)});
  if (listing.devices.empty()) fail(Code::kUnavailable, "in process {}: {}", process, listing.device_problem);
  return listing;
}

}  // namespace

void publish_listing(const Store& store, int process, const Listing& listing) {
  nlohmann::json fields = {{"version", PUMICE_VERSION},
                           {"devices", nlohmann::json::array()},
                           {"device_problem", listing.device_problem},
                           {"network_problem", listing.network_problem}};
  for (const ListedDevice& device : listing.devices)
    fields["devices"].push_back(nlohmann::json::array({device.kind, device.card}));
  store.put(listing_key(process), fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
            peer_timeout());
}

std::vector<Listing> read_listings(const Store& store, int processes) {
  const std::chrono::milliseconds timeout = peer_timeout();
  std::vector<Listing> listings;
  for (int process = 0; process < processes; ++process) {
    const std::optional<std::string> text = store.get(listing_key(process), timeout);
    if (!text) {
      fail(Code::kDeadlineExceeded,
           "process {} has not listed its devices after {} s. Every process must start the same platforms. "
           "PUMICE_PEER_TIMEOUT sets that time",
           process, std::chrono::duration<double>(timeout).count());
    }
    listings.push_back(parse_listing(*text, process));
  }
  return listings;
}

}  // namespace pumice
