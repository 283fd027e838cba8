// What libpumice_gloo.so gives. It is built with the library and opened at run time, so one machine needs no Gloo.
// Failures are thrown as std::exception.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace pumice {

// A connection between two processes. One thread may send while another receives. Both throw once it is lost or cut.
class Wire {
 public:
  virtual ~Wire() = default;

  // Each send meets one receive of at least its size, and waits for it.
  virtual void send(const void* data, size_t size) = 0;
  virtual void receive(void* data, size_t capacity) = 0;
  virtual void cut() = 0;  // On any thread. What is still on its way is lost.
};

// How the two ends learn each other's address. The keys are this wire's alone.
struct WireDirectory {
  std::function<void(const std::string& key, const std::string& value)> put;
  std::function<std::string(const std::string& key)> get;  // Waits for the key.
};

// One network interface.
class Network {
 public:
  virtual ~Network() = default;

  // The ends are 0 and 1. `timeout` starts once both are in the directory. The wire is for this thread and for those
  // that it starts afterwards.
  virtual std::unique_ptr<Wire> connect(int end, const WireDirectory& directory, std::chrono::milliseconds timeout) = 0;
};

// With an empty name, the interface is the one that the host's name resolves to. The caller owns the result.
extern "C" [[gnu::visibility("default")]] Network* pumice_open_network(const char* interface_name);

}  // namespace pumice
