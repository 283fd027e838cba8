# libpumice_gloo.so, beside libpumice.so, which opens it only where there are several processes.
find_package(Gloo CONFIG QUIET)
if(NOT Gloo_FOUND)
  message(STATUS "Gloo was not found, so only NCCL can connect several processes. Debian's package is libgloo-dev.")
  return()
endif()

add_library(pumice_gloo MODULE network.cc)
target_include_directories(pumice_gloo PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(pumice_gloo PRIVATE gloo Threads::Threads)
target_link_options(pumice_gloo PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)
set_target_properties(pumice_gloo PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugin_api
                                             INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(pumice pumice_gloo)
install(TARGETS pumice_gloo LIBRARY DESTINATION pumice)
