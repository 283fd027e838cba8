add_executable(make_pipelines make_pipelines.cc)
target_link_libraries(make_pipelines PRIVATE pumice_backend_vulkan)
target_include_directories(make_pipelines SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_compile_options(make_pipelines PRIVATE -O0)
