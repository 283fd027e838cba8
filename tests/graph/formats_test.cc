// Bytecode, text and the printer, on whole programs.
#include <random>

#include "graph/float_format.h"
#include "tests/graph/support.h"

namespace pumice {
namespace {

const Instruction& first(const Computation& computation, Op op) {
  for (const auto& instruction : computation.instructions) {
    if (instruction->op == op) return *instruction;
  }
  fail(Code::kNotFound, "there is no {}", op_info(op).name);
}

Literal constant(std::string_view dense) {
  return last_instruction(read_module(function_of("", fmt::format("%0 = stablehlo.constant {}", dense)))).as<Literal>();
}

TEST(Formats, BytecodeOfEachVersionGivesTheGraphOfItsText) {
  const std::string expected = reprinted(program_file("assorted.mlir"));
  EXPECT_EQ(reprinted(program_file("assorted-1.0.0.mlirbc")), expected);
  EXPECT_EQ(reprinted(program_file("assorted-1.17.0.mlirbc")), expected);
}

TEST(Formats, KeepsNamesDonationsAndLocations) {
  const Module module = read_module(program_file("assorted-1.17.0.mlirbc"));
  EXPECT_EQ(module.name, "assorted");
  EXPECT_EQ(module.donations[0].result, 0);
  EXPECT_TRUE(module.donations[1].donated && !module.donations[1].result);
  EXPECT_FALSE(module.donations[2].donated);
  EXPECT_EQ(first(*module.entry, Op::kDotGeneral).as<DotAttrs>().precision, Precision::kHigh);

  const Instruction& gather = first(*module.entry, Op::kGather);
  EXPECT_EQ(describe(gather), "stablehlo.gather at model.py:12");
  EXPECT_EQ(gather.origin.location->scope, "jit(f)/lookup");
  const Instruction& called = first(*first(*module.entry, Op::kCall).regions[0], Op::kReduce);
  EXPECT_EQ(describe(called), "stablehlo.reduce at model.py:13");
  EXPECT_EQ(called.origin.location->scope, "jit(f)/jit(row_sums)/reduce_sum");
}

TEST(Formats, PrintedTextReadsBackUnchanged) {
  const std::string printed = reprinted(program_file("assorted.mlir"));
  EXPECT_EQ(reprinted(printed), printed);
}

TEST(Formats, InternalOperationsReadBackUnchanged) {
  const std::string text = R"(module @"a name" {
  func.func public @main(%arg0: tensor<8xf32>, %arg1: tensor<2xi32>, %arg2: tensor<2x4xf32>) -> tensor<8xf32> {
    %0 = "pumice.copy"(%arg0) {pumice.has_effects = true} : (tensor<8xf32>) -> tensor<8xf32>
    %1 = "pumice.fusion"(%0, %arg1, %arg2) <{updated_operands = array<i64: 0>, scratch_bytes = 64 : i64}> ({
    ^bb0(%arg3: tensor<8xf32>, %arg4: tensor<2xi32>, %arg5: tensor<2x4xf32>):
      %2 = "pumice.scatter_rows"(%arg3, %arg4, %arg5) <{window_strides = array<i64: 1>, keys = "sorted"}> ({
      ^bb0(%arg6: tensor<f32>, %arg7: tensor<f32>):
        stablehlo.return %arg7 : tensor<f32>
      }) : (tensor<8xf32>, tensor<2xi32>, tensor<2x4xf32>) -> tensor<8xf32>
      stablehlo.return %2 : tensor<8xf32>
    }) : (tensor<8xf32>, tensor<2xi32>, tensor<2x4xf32>) -> tensor<8xf32>
    %3 = "pumice.scan"(%1) <{dimension = 0 : i64, reverse = true}> ({
    ^bb0(%arg8: tensor<f32>, %arg9: tensor<f32>):
      stablehlo.return %arg8 : tensor<f32>
    }) : (tensor<8xf32>) -> tensor<8xf32>
    "stablehlo.while"() ({
      %4 = stablehlo.constant dense<false> : tensor<i1>
      stablehlo.return %4 : tensor<i1>
    }, {
      stablehlo.return
    }) {pumice.trip_count = 0 : i64} : () -> ()
    return %3 : tensor<8xf32>
  }
}
)";
  EXPECT_EQ(reprinted(text), text);
}

TEST(Formats, EachCallPrintsItsOwnFunction) {
  const std::string printed = reprinted(
      function_of("", "call @f_1() : () -> ()\ncall @f() : () -> ()\ncall @f() : () -> ()\ncall @f_1() : () -> ()") +
      "func.func private @f() { return } func.func private @f_1() { return }");
  EXPECT_EQ(read_module(printed).entry->instructions.size(), 5);
}

TEST(Formats, TextAsEditorsSaveItGivesTheSameGraph) {
  const std::string clean = program_file("assorted.mlir");
  for (const char* line_end : {"\t// a \"note> (\r\n\r\n", "// a note\r\r"}) {
    std::string saved = "\xEF\xBB\xBF";
    for (char c : clean) saved += c == '\n' ? line_end : std::string(1, c);
    EXPECT_EQ(reprinted(saved), reprinted(clean));
  }
  EXPECT_TRUE(is_refused(std::string_view("\xFF\xFEm\0o\0", 6), "UTF-16"));
}

TEST(Formats, ReadsAliasesAndOlderAttributeSpellings) {
  const Module module = read_module(R"(!row = tensor<2x3xsi32>
    #order = dense<[1, 0]> : tensor<2xi64>
    func.func @only(%x: !row) -> tensor<3x2xi32> {
      %0 = "stablehlo.transpose"(%x) {permutation = #order} : (!row) -> tensor<3x2xi32>
      func.return %0 : tensor<3x2xi32>
    })");
  EXPECT_EQ(last_instruction(module).dims_attr(), (Dims{1, 0}));
}

TEST(Formats, ReadsConstants) {
  EXPECT_EQ(constant("dense<[[1, -2], [255, 0x10]]> : tensor<2x2xi8>"), Literal(DType::kI8, {1, 254, 255, 16}));
  EXPECT_EQ(constant("dense<-9223372036854775808> : tensor<i64>").integer(), INT64_MIN);
  EXPECT_EQ(constant("dense<18446744073709551615> : tensor<ui64>").bits(), UINT64_MAX);
  EXPECT_EQ(constant("dense<-1.000000e-01> : tensor<3xf32>").bits(), 0xBDCCCCCD);
  EXPECT_EQ(constant("dense<0x7FC0> : tensor<bf16>").bits(), 0x7FC0);
  EXPECT_EQ(constant("dense<65520.0> : tensor<f16>").bits(), 0x7C00);
  EXPECT_EQ(constant("dense<2049.0> : tensor<f16>").bits(), 0x6800);  // A tie, to even.
  EXPECT_EQ(constant("dense<448.0> : tensor<f8E4M3FN>").bits(), 0x7E);
  EXPECT_EQ(constant("dense<(1.0,-0.0)> : tensor<complex<f32>>").bits(), 0x800000003F800000);
  EXPECT_EQ(constant(R"(dense<"0x0102"> : tensor<2xui8>)"), Literal(DType::kU8, {1, 2}));
  EXPECT_EQ(constant(R"(dense<"0x05"> : tensor<3xi1>)"), Literal(DType::kBool, {1, 0, 1}));
  EXPECT_EQ(constant(R"(dense<"0x010001"> : tensor<3xi1>)"), Literal(DType::kBool, {1, 0, 1}));
  EXPECT_TRUE(constant("dense<> : tensor<0x2xf32>").bytes().empty());
  for (const char* wrong :
       {"dense<256> : tensor<i8>", "dense<-1> : tensor<ui8>", "dense<1.5> : tensor<i32>",
        "dense<[1, 2]> : tensor<3xi32>", "dense<\"0x01\"> : tensor<2xi32>", "dense<> : tensor<f32>"}) {
    EXPECT_TRUE(fails_with([&] { constant(wrong); }, "line 2")) << wrong;
  }
}

TEST(Formats, EveryNarrowFloatSurvivesDecodingAndEncoding) {
  for (auto code = static_cast<int>(DType::kF16); code <= static_cast<int>(DType::kF8E8M0FNU); ++code) {
    const auto dtype = static_cast<DType>(code);
    if (bit_width(dtype) > 16) continue;
    for (uint64_t bits = 0; bits < uint64_t{1} << bit_width(dtype); ++bits) {
      const std::optional<double> number = decode_float(dtype, bits);
      ASSERT_EQ(number ? encode_float(dtype, *number) : bits, bits) << dtype_name(dtype);
    }
  }
}

TEST(Formats, TextErrorsGiveLineAndColumn) {
  const auto with = [](const char* line) { return function_of("%x: tensor<2xf32>", line); };
  EXPECT_TRUE(is_refused(with("%0 = stablehlo.abs %y : tensor<2xf32>"), "line 2, column 20: %y is not defined"));
  EXPECT_TRUE(is_refused(with("%x = stablehlo.abs %x : tensor<2xf32>"), "line 2, column 1: %x is defined twice"));
  EXPECT_TRUE(is_refused(with("%0 = stablehlo.abs %x tensor<2xf32>"), "line 2, column 23: expected ':'"));
  EXPECT_TRUE(is_refused(with("%0 = stablehlo.abs %x : (tensor<3xf32>) -> tensor<3xf32>"), "is tensor<2xf32>, not"));
  EXPECT_TRUE(
      is_refused(with("%0 = stablehlo.abs %x : tensor<3xf32>"), "stablehlo.abs (line 2, column 1): the result"));
  EXPECT_TRUE(is_refused(with("%0 = stablehlo.reverse %x, axes = [0] : tensor<2xf32>"), "takes no axes"));
  EXPECT_TRUE(is_refused("HloModule m", "line 1, column 1: expected an operation"));
  EXPECT_TRUE(is_refused("", "no function @main"));
}

// Anything but an Error escapes, and fails the test.
bool reads(std::string_view program) {
  try {
    print_module(read_module(program));
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(Formats, TruncatedBytecodeIsRefused) {
  const std::string program = program_file("assorted-1.17.0.mlirbc");
  for (size_t size = 0; size < program.size(); ++size) ASSERT_FALSE(reads(program.substr(0, size))) << size;
}

TEST(Formats, ADamagedProgramIsReadOrRefused) {
  constexpr int kTrials = 1500;
  std::mt19937 random(1);
  for (const char* name : {"assorted-1.17.0.mlirbc", "assorted.mlir"}) {
    const std::string program = program_file(name);
    int refused = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::string damaged = program;
      const size_t place = random() % damaged.size();
      switch (trial % 4) {
        case 0: damaged[place] ^= static_cast<char>(1 << random() % 8); break;
        case 1: damaged[place] = program[random() % program.size()]; break;
        case 2: damaged.erase(place, 1 + random() % 20); break;
        default: damaged.insert(place, program, random() % program.size(), 1 + random() % 20);
      }
      refused += !reads(damaged);
    }
    EXPECT_GT(refused, kTrials / 2) << name;
  }
}

}  // namespace
}  // namespace pumice
