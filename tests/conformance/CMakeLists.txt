# It takes a library by path, and has only the C header of Pumice's.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(conformance_test ${sources})
compile_by_folder(conformance_test)
target_include_directories(conformance_test PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(conformance_test PRIVATE GTest::gtest Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(conformance_test PRIVATE -O0)
add_dependencies(conformance_test pumice cuda_standin)

foreach(executor IN ITEMS vulkan cuda)
  add_test(NAME conformance_${executor} COMMAND conformance_test $<TARGET_FILE:pumice>)
  set_tests_properties(conformance_${executor} PROPERTIES
    ENVIRONMENT "PUMICE_EXECUTOR=${executor};PUMICE_VIRTUAL_DEVICES=2"
    FAIL_REGULAR_EXPRESSION "SKIPPED"
    TIMEOUT 900)
endforeach()
set_property(TEST conformance_cuda APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda_standin)
