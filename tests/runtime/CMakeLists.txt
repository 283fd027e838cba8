pumice_test(pumice_backend_cuda pumice_backend_vulkan)
target_include_directories(runtime_test SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})

# The same suite on the stand-in for CUDA's driver: as today's, and as one with no conditional nodes.
add_dependencies(runtime_test cuda_standin)
foreach(version IN ITEMS 13000 12020)
  add_test(NAME runtime_cuda_${version} COMMAND runtime_test --gtest_filter=*/cuda)
  set_tests_properties(runtime_cuda_${version} PROPERTIES
    ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda_standin;CUDA_STANDIN_VERSION=${version}"
    FAIL_REGULAR_EXPRESSION "Running 0 tests")
endforeach()
