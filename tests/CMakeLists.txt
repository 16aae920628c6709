# gputape_test_library(NAME VERSION TARGET DEBIAN_PACKAGE REPOSITORY REVISION)
macro(gputape_test_library name version target package repository revision)
  find_package(${name} ${version} CONFIG QUIET)
  if(NOT TARGET ${target})
    gputape_fetch(${repository} ${revision})
    if(folder)
      add_subdirectory(${folder} ${gputape_deps}/${name}-build EXCLUDE_FROM_ALL)
    else()
      set_property(GLOBAL APPEND PROPERTY gputape_missing ${package})
    endif()
  endif()
endmacro()

set(INSTALL_GTEST OFF)
gputape_test_library(GTest 1.11 GTest::gmock_main libgmock-dev google/googletest v1.14.0)
gputape_test_library(rapidcheck "" rapidcheck librapidcheck-dev emil-e/rapidcheck
  ff6af6fc683159deb51c543b065eba14dfcf329b)
gputape_stop_if_missing()
get_target_property(installed rapidcheck IMPORTED)
if(NOT installed)
  # Its warnings are not ours. Its GoogleTest header lies apart until it is installed.
  target_compile_options(rapidcheck PRIVATE -w)
  target_include_directories(rapidcheck SYSTEM INTERFACE
    $<BUILD_INTERFACE:${folder}/include>
    $<BUILD_INTERFACE:${folder}/extras/gtest/include>)
endif()

add_custom_target(test_programs)

# One program for each folder of tests, which mirror the layers of src.
foreach(layer base os model tape sources link recorder importers analysis views)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE gputape_${layer} GTest::gmock_main rapidcheck)
  target_include_directories(${layer}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${layer}_test PRIVATE GPUTAPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  gputape_compile_quickly(${layer}_test <gmock/gmock.h>)
  add_dependencies(test_programs ${layer}_test)
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
  set_tests_properties(${layer} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endforeach()

add_executable(marking-job races/marking_job.cpp)
target_link_libraries(marking-job PRIVATE gputape_api)

add_executable(stack-probe stacks/probe.cpp)
target_link_libraries(stack-probe PRIVATE gputape_sources gputape_json)

add_executable(metrics-probe amd/metrics_probe.cpp)
target_link_libraries(metrics-probe PRIVATE gputape_sources gputape_json)

add_executable(make-schema ${PROJECT_SOURCE_DIR}/scripts/schema.cpp)
target_link_libraries(make-schema PRIVATE gputape_analysis gputape_json)

# NVIDIA's header comes from the nvidia-nvml-dev wheel or a CUDA toolkit. Its macros stay in one file.
file(GLOB nvml_folders ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/*/include)
find_path(GPUTAPE_NVML_INCLUDE_DIR nvml.h HINTS ${nvml_folders} PATHS /usr/local/cuda/include)
if(GPUTAPE_NVML_INCLUDE_DIR)
  target_include_directories(sources_test SYSTEM PRIVATE ${GPUTAPE_NVML_INCLUDE_DIR})
endif()
set_source_files_properties(sources/nvidia/abi_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A sanitized build is not optimised, to compile quickly, except where the tests spend their time.
if(GPUTAPE_SANITIZE MATCHES address AND NOT GPUTAPE_LIBFUZZER)
  foreach(layer base model tape)
    target_compile_options(gputape_${layer} PRIVATE -O1)
  endforeach()
endif()
