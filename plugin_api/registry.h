// The host's handles. Each is looked up before it is used, so one that is stale, invented or of another kind is an
// error, and one that another thread destroys lasts until the call that uses it has returned.
#pragma once

#include <memory>
#include <string_view>

#include "plugin_api/include/pumice_pjrt.h"

namespace pumice::plugin {

// What a handle of this type stands for. Each has a `kKind`, which names it in errors.
template <typename Handle>
struct Behind;

// Keeps what this thread looks up alive until it ends.
class LookupScope {
 public:
  LookupScope();
  LookupScope(const LookupScope&) = delete;
  ~LookupScope();

 private:
  const size_t outer_holds_;
};

namespace registry {

struct Entry {
  const std::string_view* kind;
  void* object;
  std::shared_ptr<void> ownership;  // Null for a part of the client.
  const PJRT_Client* client;        // Without which it can only be destroyed. May be null.
};

// With no `table` a handle is a number that is never given again. With one, it points to the table's address.
void* add(Entry entry, const void* table);
void* find(const void* handle, const std::string_view* kind);
std::shared_ptr<void> remove(const void* handle, const std::string_view* kind);

}  // namespace registry

// Inside a LookupScope. Throws kInvalidArgument, or kFailedPrecondition where its client has gone.
template <typename Handle>
Behind<Handle>& behind(const Handle* handle) {
  return *static_cast<Behind<Handle>*>(registry::find(handle, &Behind<Handle>::kKind));
}

template <typename Handle>
Handle* publish(std::shared_ptr<Behind<Handle>> object, const PJRT_Client* client = nullptr,
                const void* table = nullptr) {
  void* const address = object.get();
  return static_cast<Handle*>(registry::add({&Behind<Handle>::kKind, address, std::move(object), client}, table));
}

// Ends a handle, which may be null, and gives what it stood for.
template <typename Handle>
std::shared_ptr<Behind<Handle>> withdraw(const Handle* handle) {
  if (!handle) return nullptr;
  return std::static_pointer_cast<Behind<Handle>>(registry::remove(handle, &Behind<Handle>::kKind));
}

// The handle of something that a client owns, as a member of that thing.
template <typename Handle>
class PartHandle {
 public:
  PartHandle(Behind<Handle>* part, const PJRT_Client* client, const void* table = nullptr)
      : handle_(static_cast<Handle*>(registry::add({&Behind<Handle>::kKind, part, nullptr, client}, table))) {}
  PartHandle(const PartHandle&) = delete;
  ~PartHandle() { registry::remove(handle_, &Behind<Handle>::kKind); }

  operator Handle* const&() const { return handle_; }

 private:
  Handle* const handle_;
};

}  // namespace pumice::plugin
