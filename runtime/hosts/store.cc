#include "runtime/hosts/store.h"

#include <thread>

#include "runtime/event.h"

namespace pumice {

Store::Store(Put put, Get get) : host_(new Callbacks{std::move(put), std::move(get)}) {}

Store Store::under(const std::string& folder) const {
  Store inner = *this;
  inner.prefix_ += folder + "/";
  return inner;
}

// The host's callback takes no timeout, and waits for as long as the process that serves the store is stopped.
void Store::put(const std::string& key, const std::string& value, std::chrono::milliseconds timeout) const {
  check_open();
  const Event done;
  std::thread([host = host_, path = prefix_ + key, value, done] {
    done.fire(outcome_of([&] { host->put(path, value); }));
  }).detach();
  if (!done.wait_until(std::chrono::steady_clock::now() + timeout)) {
    fail(Code::kDeadlineExceeded, "the coordinator has not answered for {} s. PUMICE_PEER_TIMEOUT sets that time",
         std::chrono::duration<double>(timeout).count());
  }
  if (const Outcome& failure = done.wait()) throw *failure;
}

std::optional<std::string> Store::get(const std::string& key, std::chrono::milliseconds timeout) const {
  check_open();
  return host_->get(prefix_ + key, timeout);
}

void Store::close() const { host_->is_closed = true; }

void Store::check_open() const {
  if (host_->is_closed) fail(Code::kCancelled, "the client has been destroyed");
}

}  // namespace pumice
