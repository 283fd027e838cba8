# libcuda, libcublasLt, libnccl and libnvrtc, for LD_LIBRARY_PATH. Building cuda_standin builds them all.
add_compile_options(-O1 -fno-sanitize=all)  # A sanitizer would lose track of its fibres.

set(host_texts "")
foreach(entry IN ITEMS "kAbi;kernel_abi.h" "kPrelude;prelude_host.cuh" "kTensor;tensor_host.cuh" "kEntry;entry_host.cuh")
  list(POP_FRONT entry constant file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND host_texts "constexpr std::string_view ${constant} = R\"text(${text})text\";\n")
endforeach()
file(CONFIGURE OUTPUT host_texts.inc CONTENT "@host_texts@" @ONLY)

add_library(nvrtc_standin SHARED nvrtc.cc)
target_link_libraries(nvrtc_standin PRIVATE pumice_shaders ${CMAKE_DL_LIBS})
target_include_directories(nvrtc_standin PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(nvrtc_standin PRIVATE PUMICE_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
set_target_properties(nvrtc_standin PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13)
file(CREATE_LINK libnvrtc.so.13 ${CMAKE_CURRENT_BINARY_DIR}/libnvrtc.so.12 SYMBOLIC)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/nvrtc\\.cc$")
add_library(cuda_standin SHARED ${sources})
set_source_files_properties(blas.cc PROPERTIES COMPILE_OPTIONS -O3)  # It is given only large products.
compile_by_folder(cuda_standin)
target_link_libraries(cuda_standin PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(cuda_standin PUBLIC ${PROJECT_SOURCE_DIR})
set_target_properties(cuda_standin PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
foreach(major IN ITEMS 12 13)  # One library, since they share their streams.
  file(CREATE_LINK libcuda.so.1 ${CMAKE_CURRENT_BINARY_DIR}/libcublasLt.so.${major} SYMBOLIC)
endforeach()
file(CREATE_LINK libcuda.so.1 ${CMAKE_CURRENT_BINARY_DIR}/libnccl.so.2 SYMBOLIC)
add_dependencies(cuda_standin nvrtc_standin)
