// Compiling, and what a compiled program tells of itself.
#include <map>

#include "tests/conformance/host.h"

namespace conformance {
namespace {

constexpr std::string_view kTwoResults = R"(module @pair {
func.func @main(%a: tensor<2x3xf32>, %b: tensor<i32>) -> (tensor<i32>, tensor<2x3xf32>) {
  %twice = stablehlo.add %a, %a : tensor<2x3xf32>
  return %b, %twice : tensor<i32>, tensor<2x3xf32>
} })";

class Executables : public AnyHost {
 protected:
  const Loaded loaded = session.compile(kTwoResults);
  const Executable executable = executable_of(loaded);
};
INSTANTIATE_TEST_SUITE_P(, Executables, testing::Values(HostAge::kSame, HostAge::kNewer), age_name);

TEST_P(Executables, DescribeTheirResults) {
  const auto name = CALL(Executable_Name, .executable = executable);
  EXPECT_EQ(std::string(name.executable_name, name.executable_name_size), "pair");
  EXPECT_EQ(CALL(Executable_NumOutputs, .executable = executable).num_outputs, 2);
  const auto types = CALL(Executable_OutputElementTypes, .executable = executable);
  EXPECT_EQ(std::vector(types.output_types, types.output_types + types.num_output_types),
            (std::vector{PJRT_Buffer_Type_S32, PJRT_Buffer_Type_F32}));
  const auto shapes = CALL(Executable_OutputDimensions, .executable = executable);
  ASSERT_EQ(std::vector(shapes.dim_sizes, shapes.dim_sizes + shapes.num_outputs), (std::vector<size_t>{0, 2}));
  EXPECT_EQ(Dims(shapes.dims, shapes.dims + 2), (Dims{2, 3}));
}

TEST_P(Executables, KeepTheirArraysInTheDefaultMemory) {
  const auto kind = CALL(Memory_Kind, .memory = session.memory);
  const auto expect_default = [&](const auto& listed, size_t count) {
    if (!is_offered(listed.status)) return;
    ASSERT_EQ(count, 2);
    for (size_t k = 0; k < count; ++k) {
      EXPECT_EQ(std::string(listed.memory_kinds[k], listed.memory_kind_sizes[k]),
                std::string(kind.kind, kind.kind_size));
    }
  };
  const auto results = TRY(Executable_OutputMemoryKinds, .executable = executable);
  SKIP_UNLESS_OFFERED(results.status);
  expect_default(results, results.num_outputs);
  const auto parameters = TRY(Executable_ParameterMemoryKinds, .executable = executable);
  expect_default(parameters, parameters.num_parameters);
}

TEST_P(Executables, NameTheirDevice) {
  EXPECT_EQ(CALL(Executable_NumReplicas, .executable = executable).num_replicas, 1);
  EXPECT_EQ(CALL(Executable_NumPartitions, .executable = executable).num_partitions, 1);
  const auto devices = CALL(LoadedExecutable_AddressableDevices, .executable = loaded);
  ASSERT_EQ(devices.num_addressable_devices, 1);
  EXPECT_EQ(devices.addressable_devices[0], session.device);

  const auto assigned = TRY(LoadedExecutable_GetDeviceAssignment, .executable = loaded);
  if (!is_offered(assigned.status)) return;
  // One replica, one computation, and for that the list {0}.
  EXPECT_EQ(std::string(assigned.serialized_bytes, assigned.serialized_bytes_size),
            std::string("\x08\x01\x10\x01\x1a\x03\x0a\x01\x00", 9));
  assigned.serialized_device_assignment_deleter(assigned.serialized_device_assignment);

  const auto logical = TRY(LoadedExecutable_AddressableDeviceLogicalIds, .executable = loaded);
  if (!is_offered(logical.status)) return;
  ASSERT_EQ(logical.num_addressable_device_logical_ids, 1);
  EXPECT_EQ(logical.addressable_device_logical_ids[0].replica, 0);
  EXPECT_EQ(logical.addressable_device_logical_ids[0].partition, 0);
}

TEST_P(Executables, CountTheirMemory) {
  EXPECT_GE(CALL(Executable_SizeOfGeneratedCodeInBytes, .executable = executable, .size_in_bytes = -1).size_in_bytes,
            0);
  const auto stats = TRY(Executable_GetCompiledMemoryStats, .executable = executable, .alias_size_in_bytes = -1);
  SKIP_UNLESS_OFFERED(stats.status);
  EXPECT_GE(stats.argument_size_in_bytes, 28);
  EXPECT_GE(stats.output_size_in_bytes, 28);
  EXPECT_EQ(stats.alias_size_in_bytes, 0);
}

TEST_P(Executables, CountTheirWork) {
  const auto costs = TRY(Executable_GetCostAnalysis, .executable = executable);
  SKIP_UNLESS_OFFERED(costs.status);
  std::map<std::string, float> values;
  for (const PJRT_NamedValue& cost : std::span(costs.properties, costs.num_properties)) {
    if (cost.type == PJRT_NamedValue_kFloat) values[{cost.name, cost.name_size}] = cost.value.float_value;
  }
  EXPECT_EQ(values["flops"], 6);
}

TEST_P(Executables, GiveTheSizeOfTheirProgramAndThenItsCode) {
  PJRT_Program program{.struct_size = sizeof program};
  const auto sized = TRY(Executable_OptimizedProgram, .executable = executable, .program = &program);
  SKIP_UNLESS_OFFERED(sized.status);
  EXPECT_GT(program.format_size, 0);
  std::string code(program.code_size, 0);
  program.code = code.data();
  CALL(Executable_OptimizedProgram, .executable = executable, .program = &program);
  EXPECT_NE(code.find("pair"), std::string::npos);
  program.code_size = 1;
  EXPECT_FALSE(TRY(Executable_OptimizedProgram, .executable = executable, .program = &program).status.ok());
}

TEST_P(Executables, HaveTheFingerprintOfTheirProgram) {
  const auto own = TRY(Executable_Fingerprint, .executable = executable);
  SKIP_UNLESS_OFFERED(own.status);
  const auto fingerprint = [](PJRT_LoadedExecutable* of) {
    const Executable executable = executable_of(of);
    const auto found = CALL(Executable_Fingerprint, .executable = executable);
    return std::string(found.executable_fingerprint, found.executable_fingerprint_size);
  };
  EXPECT_EQ(std::string(own.executable_fingerprint, own.executable_fingerprint_size), fingerprint(loaded));
  EXPECT_EQ(fingerprint(session.compile(kTwoResults)), fingerprint(loaded));
  EXPECT_NE(fingerprint(session.compile(kAdd)), fingerprint(loaded));
  const auto older = TRY(LoadedExecutable_Fingerprint, .executable = loaded);
  if (!is_offered(older.status)) return;
  EXPECT_EQ(std::string(older.executable_fingerprint, older.executable_fingerprint_size), fingerprint(loaded));
}

TEST_P(Executables, AreStoredAndLoadedByAnotherClient) {
  const std::string bytes = serialize(executable_of(session.compile(kAdd)));
  const Session other;
  const auto load = [&](std::string_view stored) {
    return TRY(Executable_DeserializeAndLoad, .client = other.client, .serialized_executable = stored.data(),
               .serialized_executable_size = stored.size());
  };
  EXPECT_FALSE(load("no executable").status.ok());
  const Loaded add = required("Executable_DeserializeAndLoad", load(bytes)).loaded_executable;
  EXPECT_EQ(download(execute(add, {other.upload({1, 2}), other.upload({10, 20})})), (Floats{11, 22}));
}

TEST_P(Executables, CanBeDeletedBeforeTheyAreDestroyed) {
  EXPECT_FALSE(CALL(LoadedExecutable_IsDeleted, .executable = loaded, .is_deleted = true).is_deleted);
  CALL(LoadedExecutable_Delete, .executable = loaded);
  is_offered(TRY(LoadedExecutable_IsDeleted, .executable = loaded).status);
  EXPECT_EQ(CALL(Executable_NumOutputs, .executable = executable).num_outputs, 2);
}

TEST_P(Executables, AreNotMadeOfWhatIsNoProgram) {
  for (const Status& status :
       {session.try_compile(kAdd.substr(0, kAdd.size() / 2)).status, session.try_compile("ML\xefR\x01\x02\x03").status,
        session.try_compile(kAdd, kOneDevice, "no such format").status, session.try_compile(kAdd, "\x1a\x7f").status}) {
    EXPECT_FALSE(status.ok());
    EXPECT_NE(status.message, "");
  }
}

TEST_P(Executables, AndBuffersGiveTheirLayouts) {
  const auto* layouts = find_extension<PJRT_Layouts_Extension>(PJRT_Extension_Type_Layouts);
  if (!layouts) GTEST_SKIP() << "there is no layouts extension";
  const auto text_of = [&](PJRT_Layouts_MemoryLayout* layout) {
    const auto stored = CALL_IN(*layouts, Layouts_MemoryLayout_Serialize, .layout = layout);
    std::string text(stored.serialized_bytes, stored.serialized_bytes_size);
    stored.serialized_layout_deleter(stored.serialized_layout);
    return text;
  };
  const auto expect_owned = [&](const auto& reply, std::string_view text) {
    if (!is_offered(reply.status)) return;
    EXPECT_EQ(text_of(reply.layout), text);
    CALL_IN(*layouts, Layouts_MemoryLayout_Destroy, .layout = reply.layout);
  };
  const Dims dims = {4, 5, 6};
  expect_owned(TRY_IN(*layouts, Layouts_PJRT_Buffer_MemoryLayout, .buffer = session.upload({1})), "{0}");
  expect_owned(TRY_IN(*layouts, Layouts_PJRT_Client_GetDefaultLayout, .client = session.client,
                      .type = PJRT_Buffer_Type_F32, .dims = dims.data(), .num_dims = 3),
               "{2,1,0}");
  expect_owned(TRY_IN(*layouts, Layouts_PJRT_Topology_GetDefaultLayout,
                      .topology_description = CALL(Client_TopologyDescription, .client = session.client).topology,
                      .type = PJRT_Buffer_Type_F32, .dims = dims.data(), .num_dims = 2),
               "{1,0}");

  const auto results = TRY_IN(*layouts, Layouts_PJRT_Executable_GetOutputLayouts, .executable = executable);
  if (!is_offered(results.status)) return;
  ASSERT_EQ(results.num_outputs, 2);
  EXPECT_EQ(text_of(results.layouts[0]) + text_of(results.layouts[1]), "{}{1,0}");
  const auto parameters = TRY_IN(*layouts, Layouts_PJRT_Executable_GetParameterLayouts, .executable = executable);
  if (!is_offered(parameters.status)) return;
  ASSERT_EQ(parameters.num_parameters, 2);
  EXPECT_EQ(text_of(parameters.layouts[0]) + text_of(parameters.layouts[1]), "{1,0}{}");
}

TEST_P(Executables, OfOnePartitionHaveNoShardings) {
  const auto* shardings = find_extension<PJRT_Shardings_Extension>(PJRT_Extension_Type_Shardings);
  if (!shardings) GTEST_SKIP() << "there is no shardings extension";
  EXPECT_EQ(CALL_IN(*shardings, Shardings_PJRT_Executable_ParameterShardings, .executable = executable).shardings,
            nullptr);
  EXPECT_EQ(CALL_IN(*shardings, Shardings_PJRT_Executable_OutputShardings, .executable = executable).shardings,
            nullptr);
}

}  // namespace
}  // namespace conformance
