# Linking the stand-in makes it the libcuda and the libnvrtc that Pumice finds, whatever is installed.
pumice_test(pumice_backend_cuda -Wl,--push-state,--no-as-needed cuda_standin nvrtc_standin -Wl,--pop-state)
target_sources(cuda_test PRIVATE ../runtime/plans.cc)
# A sanitizer's dlopen does not search the program's own run path.
set_tests_properties(cuda PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda_standin)

find_path(PUMICE_CUDA_HEADERS nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(PUMICE_CUDA_HEADERS)
  target_include_directories(cuda_test SYSTEM PRIVATE ${PUMICE_CUDA_HEADERS})
endif()
