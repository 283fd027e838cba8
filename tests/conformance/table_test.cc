// The table, its extensions, errors, and structs that are shorter than the library's.
#include <map>
#include <set>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

TEST(Table, StatesItsVersionAndEndsOnASlot) {
  EXPECT_EQ(api().pjrt_api_version.major_version, PJRT_API_MAJOR);
  EXPECT_GE(api().pjrt_api_version.struct_size, sizeof(PJRT_Api_Version));
  EXPECT_GT(api().struct_size, offsetof(PJRT_Api, PJRT_Client_TopologyDescription));
  EXPECT_EQ(api().struct_size % sizeof(Function), 0);
  if (api().pjrt_api_version.minor_version >= PJRT_API_MINOR) {
    EXPECT_GE(api().struct_size, sizeof(PJRT_Api));
  }
}

TEST(Table, NoSlotIsNull) {
  EXPECT_NE(api().PJRT_Error_Destroy, nullptr);
  EXPECT_NE(api().PJRT_Error_Message, nullptr);
  for (const Slot& slot : slots()) EXPECT_TRUE(!slot.exists() || slot.function()) << slot.name;
}

TEST(Table, ExtensionsAreAChainOfDifferentTypes) {
  std::set<int> types;
  for (const PJRT_Extension_Base* entry = api().extension_start; entry; entry = entry->next) {
    EXPECT_GE(entry->struct_size, sizeof(PJRT_Extension_Base));
    ASSERT_TRUE(types.insert(entry->type).second) << entry->type;
  }
}

// The library may serve the fields that the host has, or refuse.
template <typename Args>
void try_every_length(PJRT_Error* (*function)(Args*), Args args) {
  constexpr size_t kHandleEnd = 3 * sizeof(size_t);
  for (size_t size = kHandleEnd; size < sizeof args; size += sizeof(size_t)) {
    auto* const tail = reinterpret_cast<char*>(&args) + size;
    const std::string fence(sizeof args - size, 'x');
    fence.copy(tail, fence.size());
    args.struct_size = size;
    const Status status = take(function(&args));
    EXPECT_TRUE(status.ok() || status.code == PJRT_Error_Code_INVALID_ARGUMENT || status.is_unimplemented()) << status;
    EXPECT_EQ(std::string(tail, fence.size()), fence) << "with a struct_size of " << size;
  }
}

TEST(Table, NothingIsWrittenPastAnOlderHostsStruct) {
  try_every_length(api().PJRT_Client_PlatformName, {.client = shared_session().client});
  try_every_length(api().PJRT_Device_MemoryStats, {.device = shared_session().device});
}

// XLA's library takes the first version's size, and then writes all of today's fields.
TEST(Misuse, MemoryStatisticsOfAnOlderHost) {
  const Executable executable = executable_of(shared_session().compile(kAdd));
  try_every_length(api().PJRT_Executable_GetCompiledMemoryStats, {.executable = executable});
}

FOR_ANY_HOST(Plugin);

TEST_P(Plugin, CanBeInitialisedAgain) { EXPECT_EQ(TRY(Plugin_Initialize).status, Status()); }

TEST_P(Plugin, NamesTheVersionsOfStablehloThatItReads) {
  const auto listed = CALL(Plugin_Attributes);
  std::map<std::string, Dims> lists;
  for (const PJRT_NamedValue& attribute : std::span(listed.attributes, listed.num_attributes)) {
    EXPECT_GE(attribute.struct_size, sizeof(PJRT_NamedValue));
    if (attribute.type != PJRT_NamedValue_kInt64List) continue;
    const int64_t* numbers = attribute.value.int64_array_value;
    lists[{attribute.name, attribute.name_size}].assign(numbers, numbers + attribute.value_size);
  }
  ASSERT_EQ(lists["stablehlo_minimum_version"].size(), 3);
  ASSERT_EQ(lists["stablehlo_current_version"].size(), 3);
  EXPECT_LE(lists["stablehlo_minimum_version"], lists["stablehlo_current_version"]);
}

PJRT_Error* new_error() {
  PJRT_Plugin_Attributes_Args too_short{.struct_size = sizeof(size_t)};
  return api().PJRT_Plugin_Attributes(&too_short);
}

FOR_ANY_HOST(Errors);

TEST_P(Errors, HaveACodeAndAMessageUntilTheyAreDestroyed) {
  PJRT_Error *first = new_error(), *second = new_error();
  const Status status = take(first);
  EXPECT_NE(status.message, "");
  EXPECT_EQ(CALL(Error_GetCode, .error = second).code, PJRT_Error_Code_INVALID_ARGUMENT);
  const auto ignore = [](const char*, size_t, const char*, size_t, void*) {};
  is_offered(TRY(Error_ForEachPayload, .error = second, .visitor = ignore).status);
  EXPECT_EQ(take(second), status);
  PJRT_Error_Destroy_Args null{.struct_size = sizeof null};
  api().PJRT_Error_Destroy(&null);
}

TEST_P(Errors, CanBeReadThroughTheirOwnTable) {
  if (api().pjrt_api_version.minor_version < 107) GTEST_SKIP() << "errors have a table from version 107";
  PJRT_Error* error = new_error();
  const char* message = nullptr;
  size_t size = 0;
  error->vtable->message(error, &message, &size);
  EXPECT_EQ((Status{error->vtable->get_code(error), {message, size}}), take(new_error()));
  error->vtable->destroy(error);
}

}  // namespace
}  // namespace conformance
