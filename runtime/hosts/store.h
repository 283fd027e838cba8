// The host's key-value store, through which processes find each other. A key is set once.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace pumice {

// A handle: copies share one state. Safe on any thread.
class Store {
 public:
  using Put = std::function<void(const std::string& key, const std::string& value)>;
  // Gives nothing where the key has not been set within the time.
  using Get = std::function<std::optional<std::string>(const std::string& key, std::chrono::milliseconds)>;

  Store(Put put, Get get);

  Store under(const std::string& folder) const;
  void put(const std::string& key, const std::string& value, std::chrono::milliseconds timeout) const;
  std::optional<std::string> get(const std::string& key, std::chrono::milliseconds timeout) const;
  // From now on both throw, as the host's callbacks end with the client.
  void close() const;

 private:
  struct Callbacks {
    Put put;
    Get get;
    std::atomic<bool> is_closed = false;
  };

  void check_open() const;

  std::shared_ptr<Callbacks> host_;
  std::string prefix_;
};

}  // namespace pumice
