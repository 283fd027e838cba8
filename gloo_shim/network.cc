// Wires over Gloo's TCP transport.
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>
#include <gloo/transport/unbound_buffer.h>

#include <csignal>
#include <future>
#include <mutex>
#include <thread>

#include "runtime/hosts/wire.h"

namespace pumice {
namespace {

using gloo::transport::UnboundBuffer;

constexpr uint64_t kDataSlot = 0, kSilentSlot = 1;
// Gloo closes a connection when a wait times out, and a wire may be idle for any time.
constexpr std::chrono::milliseconds kForEver = std::chrono::years(100);

// Gloo writes to sockets that may have closed, which would end a host that does not ignore the signal. Threads inherit
// the mask.
void block_broken_pipes() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

class DirectoryStore : public gloo::rendezvous::Store {
 public:
  explicit DirectoryStore(const WireDirectory& directory) : directory_(directory) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    directory_.put(key, {data.begin(), data.end()});
  }

  std::vector<char> get(const std::string& key) override {
    const std::string value = directory_.get(key);
    return {value.begin(), value.end()};
  }

  using Store::wait;
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) directory_.get(key);
  }

 private:
  const WireDirectory& directory_;
};

class GlooWire : public Wire {
 public:
  GlooWire(int end, const WireDirectory& directory, std::shared_ptr<gloo::transport::Device> device,
           std::chrono::milliseconds timeout)
      : other_(1 - end), context_(end, 2) {
    DirectoryStore store(directory);
    context_.setTimeout(timeout);
    context_.connectFullMesh(store, device);
    silent_ = context_.createUnboundBuffer(nullptr, 0);
    silent_->recv(other_, kSilentSlot);
    watcher_ = std::thread([this] { watch(); });
  }

  ~GlooWire() override {
    cut();
    watcher_.join();
  }

  void send(const void* data, size_t size) override {
    transfer(
        sending_, const_cast<void*>(data), size, [&](UnboundBuffer& buffer) { buffer.send(other_, kDataSlot); },
        [](UnboundBuffer& buffer) { return buffer.waitSend(kForEver); });
  }

  void receive(void* data, size_t capacity) override {
    transfer(
        receiving_, data, capacity, [&](UnboundBuffer& buffer) { buffer.recv(other_, kDataSlot); },
        [](UnboundBuffer& buffer) { return buffer.waitRecv(kForEver); });
  }

  void cut() override { close("the connection was closed"); }

 private:
  template <typename Start, typename Wait>
  void transfer(std::unique_ptr<UnboundBuffer>& buffer, void* data, size_t size, Start start, Wait wait) {
    try {
      std::unique_lock lock(mutex_);
      if (why_closed_.empty()) {
        buffer = context_.createUnboundBuffer(data, size);
        start(*buffer);
        lock.unlock();
        if (wait(*buffer)) return;
      }
    } catch (const std::exception& error) {
      close(error.what());
    }
    const std::lock_guard lock(mutex_);
    throw std::runtime_error(why_closed_);
  }

  // When a connection breaks, Gloo wakes the transfers that have not begun, but none that is half done. This one never
  // begins.
  void watch() {
    try {
      silent_->waitRecv(kForEver);
    } catch (const std::exception& error) {
      close(error.what());
    }
  }

  // The socket closes first, so that Gloo touches no buffer whose wait has ended.
  void close(const std::string& why) {
    const std::lock_guard lock(mutex_);
    if (!why_closed_.empty()) return;
    why_closed_ = why;
    context_.closeConnections();
    silent_->abortWaitRecv();
    if (sending_) sending_->abortWaitSend();
    if (receiving_) receiving_->abortWaitRecv();
  }

  const int other_;
  gloo::rendezvous::Context context_;
  std::mutex mutex_;
  std::string why_closed_;
  std::unique_ptr<UnboundBuffer> silent_, sending_, receiving_;
  std::thread watcher_;
};

class GlooNetwork : public Network {
 public:
  explicit GlooNetwork(const char* interface_name) {
    gloo::transport::tcp::attr address;
    address.iface = interface_name;
    // On a thread of its own, to leave the host's signals alone.
    device_ = std::async(std::launch::async, [&] {
                block_broken_pipes();
                return gloo::transport::tcp::CreateDevice(address);
              }).get();
  }

  std::unique_ptr<Wire> connect(int end, const WireDirectory& directory, std::chrono::milliseconds timeout) override {
    block_broken_pipes();
    return std::make_unique<GlooWire>(end, directory, device_, timeout);
  }

 private:
  std::shared_ptr<gloo::transport::Device> device_;
};

}  // namespace

Network* pumice_open_network(const char* interface_name) { return new GlooNetwork(interface_name); }

}  // namespace pumice
