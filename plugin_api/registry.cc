#include "plugin_api/registry.h"

#include <deque>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/error.h"

namespace pumice::plugin {
namespace {

// Hosts read a table's address through the handle, so such a cell is never freed. It rests for a while before reuse.
constexpr size_t kRestingCells = 1024;
// Odd, and in the half of the address space that is never mapped, so that it equals no cell and no host's pointer.
constexpr uintptr_t kFirstNumber = (uintptr_t{1} << 63) + 1;

struct Registered {
  registry::Entry entry;
  const void* table;
};

// Never destroyed, as a host may use handles in its own exit handlers.
struct Registry {
  std::mutex mutex;
  std::unordered_map<const void*, Registered> handles;
  uintptr_t next_number = kFirstNumber;
  std::deque<const void*> cells;
  std::map<const void*, std::deque<void*>> resting_cells;  // By their table.

  void* new_handle(const void* table) {
    if (!table) return reinterpret_cast<void*>(next_number += 2);  // NOLINT(performance-no-int-to-ptr)
    std::deque<void*>& resting = resting_cells[table];
    if (resting.size() < kRestingCells) return &cells.emplace_back(table);
    void* cell = resting.front();
    resting.pop_front();
    return cell;
  }

  Registered& at(const void* handle, const std::string_view* kind) {
    if (!handle) fail(Code::kInvalidArgument, "a PJRT call got a null pointer where it needs {}", *kind);
    const auto found = handles.find(handle);
    if (found == handles.end()) refuse_stale(*kind);
    if (const std::string_view* actual = found->second.entry.kind; actual != kind) {
      fail(Code::kInvalidArgument, "a PJRT call got {} where it needs {}", *actual, *kind);
    }
    return found->second;
  }

  [[noreturn]] static void refuse_stale(std::string_view kind) {
    fail(Code::kInvalidArgument, "a PJRT call got {} that has been destroyed, or that Pumice never made", kind);
  }
};

Registry& the_registry() {
  static auto* const only = new Registry;
  return *only;
}

// A plain pointer, as a thread's objects are destroyed before the exit handlers in which a host may still make calls.
thread_local std::vector<std::shared_ptr<void>>* holds = nullptr;
thread_local int open_scopes = 0;

void hold(const std::shared_ptr<void>& ownership) {
  if (!holds) holds = new std::vector<std::shared_ptr<void>>;
  holds->push_back(ownership);
}

}  // namespace

LookupScope::LookupScope() : outer_holds_(holds ? holds->size() : 0) { ++open_scopes; }

// The last hold destroys its object, whose callbacks may open scopes of their own.
LookupScope::~LookupScope() {
  while (holds && holds->size() > outer_holds_) {
    const std::shared_ptr<void> last = std::move(holds->back());
    holds->pop_back();
  }
  if (--open_scopes == 0) delete std::exchange(holds, nullptr);
}

void* registry::add(Entry entry, const void* table) {
  Registry& all = the_registry();
  const std::lock_guard lock(all.mutex);
  void* handle = all.new_handle(table);
  all.handles.emplace(handle, Registered{std::move(entry), table});
  return handle;
}

void* registry::find(const void* handle, const std::string_view* kind) {
  Registry& all = the_registry();
  const std::lock_guard lock(all.mutex);
  const Entry& entry = all.at(handle, kind).entry;
  if (entry.client) {
    const auto client = all.handles.find(entry.client);
    if (client == all.handles.end() && !entry.ownership) Registry::refuse_stale(*kind);
    if (client == all.handles.end()) {
      fail(Code::kFailedPrecondition, "a PJRT call got {} whose client has been destroyed", *kind);
    }
    hold(client->second.entry.ownership);
  }
  if (entry.ownership) hold(entry.ownership);
  return entry.object;
}

std::shared_ptr<void> registry::remove(const void* handle, const std::string_view* kind) {
  Registry& all = the_registry();
  const std::lock_guard lock(all.mutex);
  Registered& registered = all.at(handle, kind);
  if (registered.table) all.resting_cells[registered.table].push_back(const_cast<void*>(handle));
  std::shared_ptr<void> ownership = std::move(registered.entry.ownership);
  all.handles.erase(handle);
  return ownership;
}

}  // namespace pumice::plugin
