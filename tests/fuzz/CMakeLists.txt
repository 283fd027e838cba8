# The readers among these are private to the library.
add_library(fuzzed_parts OBJECT ../../plugin_api/compile_options.cc ../../plugin_api/serialization.cc ../../runtime/digest.cc)
target_link_libraries(fuzzed_parts PUBLIC pumice_compiler)

pumice_test(fuzzed_parts)
target_compile_definitions(fuzz_test PRIVATE FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

# It links only with Clang: ./dev fuzz.
add_executable(fuzzer EXCLUDE_FROM_ALL driver/fuzzer.cc targets.cc)
target_link_libraries(fuzzer PRIVATE fuzzed_parts -fsanitize=fuzzer)
