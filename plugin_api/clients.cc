// Clients and their topologies.
#include <future>

#include "plugin_api/backends.h"
#include "plugin_api/guard.h"
#include "plugin_api/handles.h"
#include "plugin_api/rendezvous.h"
#include "plugin_api/tables.h"
#include "runtime/system.h"

namespace pumice::plugin {
namespace {

struct ClientOptions {
  std::string_view executor = environment("PUMICE_EXECUTOR");
  std::string_view platform_name;
  int64_t process = 0;
  int64_t processes = 1;
};

std::string_view string_option(std::string_view name, const PJRT_NamedValue& option) {
  if (option.type != PJRT_NamedValue_kString) fail(Code::kInvalidArgument, "the option `{}` must be a string", name);
  return text(option.value.string_value, option.value_size);
}

int64_t integer_option(std::string_view name, const PJRT_NamedValue& option) {
  if (option.type != PJRT_NamedValue_kInt64) fail(Code::kInvalidArgument, "the option `{}` must be an integer", name);
  return option.value.int64_value;
}

// Hosts pass the same options to every plugin, so unknown ones are ignored.
ClientOptions read_options(std::span<const PJRT_NamedValue> given) {
  ClientOptions options;
  for (const PJRT_NamedValue& option : given) {
    const std::string_view name = text(option.name, option.name_size);
    if (name == "executor") options.executor = string_option(name, option);
    if (name == "platform_name") options.platform_name = string_option(name, option);
    if (name == "node_id") options.process = integer_option(name, option);
    if (name == "num_nodes") options.processes = integer_option(name, option);
  }
  return options;
}

Behind<PJRT_Device>& add_device(Behind<PJRT_Client>& client, int process, const std::string& kind) {
  const int id = static_cast<int>(client.devices.size());
  Behind<PJRT_Device>& device = *client.owned_devices.emplace_back(std::make_unique<Behind<PJRT_Device>>(
      client.handle, id, process, kind, fmt::format("{}:{}", client.topology.platform_name, id)));
  client.devices.push_back(device.handle);
  client.topology.descriptions.push_back(device.description.handle);
  return device;
}

void add_local_device(Behind<PJRT_Client>& client, const OpenBackend& backend) {
  const int number = static_cast<int>(client.local_devices.size());
  const auto& [found, executor] = backend.devices[number];
  Behind<PJRT_Device>& device = add_device(client, client.process, found.info.name);
  DeviceLabel label{device.description.id, found.info.name, std::string(backend.name), found.driver};
  device.if_local = std::make_unique<Behind<PJRT_Device>::Local>(device, number, executor, std::move(label));
  client.local_devices.push_back(device.handle);
  client.memories.insert(client.memories.end(), device.local().memories.begin(), device.local().memories.end());
}

void add_devices_of_all(Behind<PJRT_Client>& client, const OpenBackend& backend, const Rendezvous& rendezvous) {
  std::vector<std::shared_ptr<Executor>> executors;
  for (const OpenDevice& device : backend.devices) executors.push_back(device.executor);
  client.process = rendezvous.process;
  client.cluster = std::make_unique<Cluster>(rendezvous, executors);
  for (const auto& [process, listed] : client.cluster->members()) {
    if (process == client.process) {
      add_local_device(client, backend);
    } else {
      add_device(client, process, listed.kind);
    }
  }
}

// A client waits for its threads to end, so one that a callback lets go of ends on a thread of its own.
void end_client(Behind<PJRT_Client>* client) {
  if (CallbackScope::depth == 0) return delete client;
  static auto& mutex = *new std::mutex;
  static auto& endings = *new std::vector<std::shared_future<void>>;
  const std::lock_guard lock(mutex);
  std::erase_if(endings, [](const auto& ending) {
    return ending.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  endings.push_back(std::async(std::launch::async, [client] { delete client; }));
  std::atexit([] {
    std::unique_lock exit_lock(mutex);
    const std::vector last = std::exchange(endings, {});
    exit_lock.unlock();
    for (const auto& ending : last) ending.wait();
  });
}

PJRT_Client* create_client(const PJRT_Client_Create_Args& args) {
  const ClientOptions options = read_options(list(args.create_options, args.num_options));
  std::optional<Rendezvous> rendezvous;
  if (options.processes > 1)
    rendezvous = rendezvous_of(args, options.platform_name, options.process, options.processes);
  OpenBackend backend;
  if (const Outcome failure = outcome_of([&] { backend = open_backend(options.executor); })) {
    if (rendezvous) Cluster::decline(*rendezvous, *failure);
    throw *failure;
  }
  const std::shared_ptr<Behind<PJRT_Client>> client(new Behind<PJRT_Client>, end_client);
  client->handle = publish(client);
  std::unique_ptr<PJRT_Client, void (*)(PJRT_Client*)> handle(client->handle,
                                                              [](PJRT_Client* unfinished) { withdraw(unfinished); });
  client->topology.handle.emplace(&client->topology, client->handle);
  client->topology.platform_name = options.platform_name.empty() ? backend.name : options.platform_name;
  client->topology.platform_version = fmt::format("Pumice {} on {}", PUMICE_VERSION, backend.devices[0].found.driver);
  if (rendezvous) add_devices_of_all(*client, backend, *rendezvous);
  while (client->local_devices.size() < backend.devices.size()) add_local_device(*client, backend);
  return handle.release();
}

PJRT_Device* local_device(const Behind<PJRT_Client>& client, int number) {
  if (number < 0 || number >= client.local_devices.size()) {
    fail(Code::kNotFound, "there is no device {} in this process: the ids end at {}", number,
         client.local_devices.size() - 1);
  }
  return client.local_devices[number];
}

void assign_devices(const PJRT_Client_DefaultDeviceAssignment_Args& args) {
  const int64_t count = int64_t{args.num_replicas} * args.num_partitions;
  const size_t available = std::min(behind(args.client).devices.size(), args.default_assignment_size);
  if (args.num_replicas < 1 || count < 1 || count > available) {
    fail(Code::kInvalidArgument, "cannot assign {} replicas of {} partitions to {} devices", args.num_replicas,
         args.num_partitions, available);
  }
  int id = 0;
  for (int& entry : list(args.default_assignment, count)) entry = id++;
}

void serve_topologies(PJRT_Api& api) {
  serve(api.PJRT_TopologyDescription_PlatformName,
        [](auto& args) { lend(behind(args.topology).platform_name, args.platform_name, args.platform_name_size); });
  serve(api.PJRT_TopologyDescription_PlatformVersion, [](auto& args) {
    lend(behind(args.topology).platform_version, args.platform_version, args.platform_version_size);
  });
  serve(api.PJRT_TopologyDescription_GetDeviceDescriptions,
        [](auto& args) { lend(behind(args.topology).descriptions, args.descriptions, args.num_descriptions); });
  serve(api.PJRT_TopologyDescription_Attributes, [](auto& args) {
    behind(args.topology);
    lend_nothing(args.attributes, args.num_attributes);
  });
}

}  // namespace

// One device may be waiting for another.
Behind<PJRT_Client>::~Behind() {
  for (const auto& device : owned_devices) {
    if (device->if_local) device->runtime().cancel();
  }
}

Behind<PJRT_Device>& Behind<PJRT_Client>::device_with_id(int64_t id) const {
  if (id < 0 || id >= devices.size()) {
    fail(Code::kNotFound, "there is no device {}: the ids end at {}", id, devices.size() - 1);
  }
  return *owned_devices[id];
}

void serve_clients(PJRT_Api& api) {
  serve(api.PJRT_Client_Create, [](auto& args) { args.client = create_client(args); });
  serve(api.PJRT_Client_Destroy, [](auto& args) { withdraw(args.client); });
  serve(api.PJRT_Client_PlatformName, [](auto& args) {
    lend(behind(args.client).topology.platform_name, args.platform_name, args.platform_name_size);
  });
  serve(api.PJRT_Client_PlatformVersion, [](auto& args) {
    lend(behind(args.client).topology.platform_version, args.platform_version, args.platform_version_size);
  });
  serve(api.PJRT_Client_ProcessIndex, [](auto& args) { args.process_index = behind(args.client).process; });
  serve(api.PJRT_Client_UpdateGlobalProcessInfo, [](auto& args) { behind(args.client); });
  serve(api.PJRT_Client_TopologyDescription, [](auto& args) { args.topology = *behind(args.client).topology.handle; });
  serve(api.PJRT_Client_Devices, [](auto& args) { lend(behind(args.client).devices, args.devices, args.num_devices); });
  serve(api.PJRT_Client_AddressableDevices, [](auto& args) {
    lend(behind(args.client).local_devices, args.addressable_devices, args.num_addressable_devices);
  });
  serve(api.PJRT_Client_AddressableMemories, [](auto& args) {
    lend(behind(args.client).memories, args.addressable_memories, args.num_addressable_memories);
  });
  serve(api.PJRT_Client_LookupDevice,
        [](auto& args) { args.device = behind(args.client).device_with_id(args.id).handle; });
  serve(api.PJRT_Client_LookupAddressableDevice,
        [](auto& args) { args.addressable_device = local_device(behind(args.client), args.local_hardware_id); });
  serve(api.PJRT_Client_DefaultDeviceAssignment, [](auto& args) { assign_devices(args); });
  serve_topologies(api);
}

}  // namespace pumice::plugin
