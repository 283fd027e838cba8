find_package(GTest REQUIRED)

# Makes the current folder the GoogleTest program <folder>_test, linked with the libraries given.
function(pumice_test)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  compile_by_folder(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock_main)
  target_compile_options(${name}_test PRIVATE -O0)  # Optimising assertions costs more than running them.
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

add_library(c_example OBJECT ../examples/profile.c)
target_include_directories(c_example PRIVATE ../plugin_api/include)
set_target_properties(c_example PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_executable(floors ../bench/floors.cc)
target_link_libraries(floors PRIVATE pumice_backend_vulkan)
target_include_directories(floors SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_options(floors PRIVATE -O0)
