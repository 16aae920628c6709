cmake_minimum_required(VERSION 3.22)
project(gputape VERSION 0.1.0 LANGUAGES CXX)

option(GPUTAPE_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(GPUTAPE_BUILD_PYTHON "Build the Python extension; needs nanobind" ${SKBUILD})
option(GPUTAPE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

# `gputape demo` looks for the simulator in ../lib/gputape, from the executable.
if(SKBUILD)
  set(GPUTAPE_PRIVATE_DIR ${SKBUILD_DATA_DIR}/lib/gputape)
else()
  set(GPUTAPE_PRIVATE_DIR lib/gputape)
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Most of a file's compile time goes to its libraries' headers, so each target is compiled as one.
option(CMAKE_UNITY_BUILD "Compile each target as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/Dependencies.cmake)

include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ GPUTAPE_HAS_STATIC_LIBSTDCXX)

add_compile_options(-ffunction-sections -fdata-sections)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${GPUTAPE_WARNINGS_AS_ERRORS}>:-Werror>)

add_subdirectory(src)
add_subdirectory(sim)
if(GPUTAPE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/CppPackage.cmake)
  add_subdirectory(bench)
endif()
if(GPUTAPE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
