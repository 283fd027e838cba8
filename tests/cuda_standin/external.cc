// Memory and timelines that tests/sharing_layer exports from lavapipe.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "tests/cuda_standin/memory.h"
#include "tests/cuda_standin/streams.h"
#include "tests/sharing_layer/exported.h"

namespace pumice::standin {
namespace {

using sharing_layer::Exported;

constexpr int kOpaqueFile = 1, kTimelineFile = 9;

struct ExternalMemory : Object {
  static constexpr const char* kKind = "external memory";

  Exported exported;
};

struct ExternalSemaphore : Object {
  static constexpr const char* kKind = "external semaphore";

  Exported exported;
  uint64_t last_signal = 0;
};

Exported read_exported(int file) {
  Exported exported;
  require(pread(file, &exported, sizeof exported, 0) == sizeof exported, "the file is not one that the layer exported");
  return exported;
}

void enqueue_use(StreamHandle stream, const std::shared_ptr<ExternalSemaphore>& semaphore, uint64_t value,
                 void (*use)(const Exported&, uint64_t)) {
  enqueue(stream, [=](Stream&) {
    if (semaphore->is_destroyed) return report_mistake("an external semaphore was destroyed before its work ran");
    use(semaphore->exported, value);
  });
}

}  // namespace

extern "C" {

Result cuDeviceGetUuid_v2(Uuid* uuid, Ordinal card) {
  return serve(__func__, [&] {
    require_card(card);
    std::ranges::copy(sharing_layer::card_uuid(card), uuid->bytes);
    if (const char* machine = std::getenv("CUDA_STANDIN_MACHINE")) uuid->bytes[15] = std::atoi(machine);
  });
}

Result cuImportExternalMemory(ExternalMemoryHandle* handle, const ExternalMemoryDescription* description) {
  return serve(__func__, [&] {
    const Exported exported = read_exported(description->file);
    require(description->type == kOpaqueFile && exported.host, "the file is no opaque memory");
    require(description->size == exported.bytes, "the allocation has {} bytes", exported.bytes);
    require(description->flags == (exported.is_dedicated ? kExternalMemoryDedicated : 0), "the flags are wrong");
    if (std::getenv("CUDA_STANDIN_REFUSES_IMPORTS")) throw Refusal{kInvalidValue};
    create<ExternalMemory>(handle)->exported = exported;
    close(description->file);
  });
}

Result cuExternalMemoryGetMappedBuffer(DeviceAddress* address, ExternalMemoryHandle handle,
                                       const ExternalBufferDescription* description) {
  return serve(__func__, [&] {
    const Exported& exported = find<ExternalMemory>(handle)->exported;
    require(description->flags == 0 && description->offset + description->size <= exported.bytes,
            "flags must be 0, and the buffer inside the memory");
    *address = adopt_memory(static_cast<uint8_t*>(exported.host) + description->offset, description->size);
  });
}

Result cuDestroyExternalMemory(ExternalMemoryHandle handle) {
  return serve(__func__, [&] { destroy<ExternalMemory>(handle); });
}

Result cuImportExternalSemaphore(ExternalSemaphoreHandle* handle, const ExternalSemaphoreDescription* description) {
  return serve(__func__, [&] {
    const Exported exported = read_exported(description->file);
    require(description->type == kTimelineFile && exported.semaphore, "the file is no timeline");
    require(description->flags == 0, "flags must be 0");
    create<ExternalSemaphore>(handle)->exported = exported;
    close(description->file);
  });
}

Result cuWaitExternalSemaphoresAsync(const ExternalSemaphoreHandle* handles, const ExternalSemaphoreParams* params,
                                     unsigned count, StreamHandle stream) {
  return serve(__func__, [&] {
    for (unsigned i = 0; i < count; ++i) {
      const auto semaphore = find<ExternalSemaphore>(handles[i]);
      enqueue_use(stream, semaphore, params[i].value, semaphore->exported.wait);
    }
  });
}

Result cuSignalExternalSemaphoresAsync(const ExternalSemaphoreHandle* handles, const ExternalSemaphoreParams* params,
                                       unsigned count, StreamHandle stream) {
  return serve(__func__, [&] {
    for (unsigned i = 0; i < count; ++i) {
      const auto semaphore = find<ExternalSemaphore>(handles[i]);
      require(params[i].value > semaphore->last_signal, "a timeline must rise");
      semaphore->last_signal = params[i].value;
      enqueue_use(stream, semaphore, params[i].value, semaphore->exported.signal);
    }
  });
}

Result cuDestroyExternalSemaphore(ExternalSemaphoreHandle handle) {
  return serve(__func__, [&] { destroy<ExternalSemaphore>(handle); });
}

}  // extern "C"
}  // namespace pumice::standin
