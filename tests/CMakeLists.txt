set(INSTALL_GTEST OFF)
gputape_require(GTest 1.11 GTest::gmock_main google/googletest v1.14.0)

# RapidCheck has no tags, and a commit can be neither listed nor cloned shallowly. The first
# declaration of a name wins, so this one pins the commit and HEAD only checks the address.
FetchContent_Declare(rapidcheck GIT_REPOSITORY ${GPUTAPE_GIT_BASE}/emil-e/rapidcheck.git
  GIT_TAG ff6af6fc683159deb51c543b065eba14dfcf329b SOURCE_SUBDIR none)
gputape_require(rapidcheck "" rapidcheck emil-e/rapidcheck HEAD)
get_target_property(installed rapidcheck IMPORTED)
if(NOT installed)
  # Its warnings are not ours. Its GoogleTest header lies apart until it is installed.
  target_compile_options(rapidcheck PRIVATE -w)
  target_include_directories(rapidcheck SYSTEM INTERFACE
    $<BUILD_INTERFACE:${rapidcheck_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${rapidcheck_SOURCE_DIR}/extras/gtest/include>)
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
target_link_libraries(stack-probe PRIVATE gputape_sources nlohmann_json::nlohmann_json)

add_executable(make-schema ${PROJECT_SOURCE_DIR}/scripts/schema.cpp)
target_link_libraries(make-schema PRIVATE gputape_analysis nlohmann_json::nlohmann_json)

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
