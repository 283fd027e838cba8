// The rules of the ABI that need no device.
#include <array>
#include <cstring>

#include "tests/plugin/host.h"

namespace pumice {
namespace {

using Slot = PJRT_Error* (*)(void*);

template <typename Visit>
void for_each_slot(Visit visit) {
#define PUMICE_VISIT(name) visit(#name, reinterpret_cast<Slot>(api().PJRT_##name));
  PJRT_CALLS(PUMICE_VISIT)
#undef PUMICE_VISIT
}

TEST(Table, StatesItsVersionAndSize) {
  EXPECT_EQ(api().struct_size, 1144);
  EXPECT_EQ(api().pjrt_api_version.major_version, 0);
  EXPECT_EQ(api().pjrt_api_version.minor_version, 114);
  EXPECT_EQ(extension<PJRT_Layouts_Extension>(PJRT_Extension_Type_Layouts).base.struct_size, 80);
  EXPECT_EQ(extension<PJRT_Shardings_Extension>(PJRT_Extension_Type_Shardings).base.struct_size, 40);
  EXPECT_EQ(extension<Pumice_Extension>(PUMICE_EXTENSION_TYPE).version, PUMICE_EXTENSION_VERSION);
}

TEST(Table, EverySlotRefusesNullAndShortArguments) {
  for_each_slot([](const char* name, Slot slot) {
    ASSERT_NE(slot, nullptr) << name;
    EXPECT_NE(take(slot(nullptr)).code, PJRT_Error_Code_OK) << name;
    size_t only_its_size = sizeof(size_t);
    EXPECT_NE(take(slot(&only_its_size)).code, PJRT_Error_Code_OK) << name;
  });
  api().PJRT_Error_Destroy(nullptr);
  api().PJRT_Error_Message(nullptr);
}

TEST(Table, NullHandlesAreNeverAnInternalError) {
  for_each_slot([](std::string_view name, Slot slot) {
    if (name == "Client_Create") return;  // It takes no handle, and would open a device.
    std::array<size_t, 40> args{sizeof(args)};
    EXPECT_NE(take(slot(&args)).code, PJRT_Error_Code_INTERNAL) << name;
  });
  EXPECT_TRUE(fails(attempt(api().PJRT_Buffer_Dimensions, {}), PJRT_Error_Code_INVALID_ARGUMENT, "null pointer"));
}

TEST(Table, UnservedCallsNameThemselves) {
  EXPECT_TRUE(fails(take(api().PJRT_Client_DmaMap(nullptr)), PJRT_Error_Code_UNIMPLEMENTED, "PJRT_Client_DmaMap"));
}

TEST(Table, ANewerHostsFieldsAreLeftAlone) {
  struct {
    PJRT_Plugin_Attributes_Args args;
    int64_t newer_field = 77;
  } longer{{.struct_size = sizeof(longer)}};
  ASSERT_EQ(api().PJRT_Plugin_Attributes(&longer.args), nullptr);
  EXPECT_EQ(longer.newer_field, 77);

  const PJRT_NamedValue& version = longer.args.attributes[0];
  EXPECT_EQ(std::string_view(version.name, version.name_size), "stablehlo_current_version");
  const int64_t* numbers = version.value.int64_array_value;
  EXPECT_EQ(std::vector(numbers, numbers + version.value_size), (std::vector<int64_t>{1, 25, 0}));
}

TEST(Errors, CanBeReadThroughTheirOwnTable) {
  PJRT_Error* error = api().PJRT_Client_DmaMap(nullptr);
  const char* message = nullptr;
  size_t size = 0;
  error->vtable->message(error, &message, &size);
  EXPECT_EQ(std::string_view(message, size), "Pumice has no PJRT_Client_DmaMap");
  EXPECT_EQ(error->vtable->get_code(error), PJRT_Error_Code_UNIMPLEMENTED);
  call(api().PJRT_Error_ForEachPayload, {.error = error});
  error->vtable->destroy(error);
}

TEST(ClientOptions, BadOnesAreNamed) {
  const auto create = [](PJRT_NamedValue option) {
    option.name_size = std::strlen(option.name);
    return attempt(api().PJRT_Client_Create, {.create_options = &option, .num_options = 1});
  };
  EXPECT_TRUE(fails(create({.name = "executor", .value = {.string_value = "metal"}, .value_size = 5}),
                    PJRT_Error_Code_INVALID_ARGUMENT, "\"metal\""));
  EXPECT_TRUE(fails(create({.name = "executor", .type = PJRT_NamedValue_kInt64}), PJRT_Error_Code_INVALID_ARGUMENT,
                    "must be a string"));
  EXPECT_TRUE(fails(create({.name = "num_nodes", .type = PJRT_NamedValue_kInt64, .value = {.int64_value = 2}}),
                    PJRT_Error_Code_INVALID_ARGUMENT, "needs the key-value callbacks"));
  EXPECT_TRUE(fails(create({.name = "node_id", .value = {.string_value = "0"}, .value_size = 1}),
                    PJRT_Error_Code_INVALID_ARGUMENT, "must be an integer"));
}

TEST(Extension, NamesTheProgramThatIsDamaged) {
  const Pumice_Program program{.struct_size = sizeof(program), .name = "broken.mlir", .code = "func", .code_size = 4};
  const Pumice_Program* programs = &program;
  const auto analyze = extension<Pumice_Extension>(PUMICE_EXTENSION_TYPE).Analyze;
  EXPECT_TRUE(fails(attempt(analyze, {.programs = &programs, .num_programs = 1, .target = "vulkan"}),
                    PJRT_Error_Code_INVALID_ARGUMENT, "broken.mlir: "));
  EXPECT_TRUE(fails(attempt(analyze, {.programs = &programs, .num_programs = 1}), PJRT_Error_Code_INVALID_ARGUMENT,
                    "null pointer"));
}

}  // namespace
}  // namespace pumice
