# The libraries that gputape uses, and how each is compiled where only its sources can be had.
include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)

find_package(Threads REQUIRED)

# Takes the arguments of gputape_library.
function(gputape_header_library target)
  gputape_library(${target} ${ARGN})
  if(sources)
    add_library(${target} INTERFACE)
    target_include_directories(${target} SYSTEM INTERFACE ${sources}/include)
  endif()
endfunction()

gputape_header_library(gputape_cli11 HEADER CLI/CLI.hpp CONFIG CLI11 CLI11::CLI11 VERSION 2.1
  DEBIAN libcli11-dev cli11 GIT CLIUtils/CLI11 v2.4.1)

gputape_header_library(gputape_json HEADER nlohmann/json.hpp VERSION 3.10
  CONFIG nlohmann_json nlohmann_json::nlohmann_json
  DEBIAN nlohmann-json3-dev nlohmann-json3 GIT nlohmann/json v3.11.3)

# Its headers alone: see src/base/fmt_library.cpp.
gputape_header_library(gputape_fmt HEADER fmt/format.h CONFIG fmt fmt::fmt-header-only VERSION 8.1
  DEBIAN libfmt-dev fmtlib GIT fmtlib/fmt 10.1.1)

gputape_library(gputape_utf8proc HEADER utf8proc.h ARCHIVES utf8proc VERSION 2.5
  DEBIAN libutf8proc-dev utf8proc GIT JuliaStrings/utf8proc v2.9.0)
if(sources)
  add_library(gputape_utf8proc STATIC ${sources}/utf8proc.c)
  target_compile_definitions(gputape_utf8proc PUBLIC UTF8PROC_STATIC)
  target_include_directories(gputape_utf8proc SYSTEM PUBLIC ${sources})
endif()

gputape_library(gputape_zlib HEADER zlib.h ARCHIVES z VERSION 1.2.11
  DEBIAN zlib1g-dev zlib GIT madler/zlib v1.3.1)
if(sources)
  # Only the part that reads is built. zlib's own CMake file would move a header of its sources.
  set(files adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
  list(TRANSFORM files PREPEND ${sources}/)
  add_library(gputape_zlib STATIC ${files})
  target_compile_options(gputape_zlib PRIVATE -O2 -DHAVE_UNISTD_H)
  target_include_directories(gputape_zlib SYSTEM PUBLIC ${sources})
endif()

gputape_library(gputape_zones HEADER absl/time/time.h VERSION 0~20210324
  ARCHIVES absl_time absl_time_zone absl_civil_time absl_int128
  DEBIAN libabsl-dev abseil GIT abseil/abseil-cpp 20240722.0)
if(sources)
  set(ABSL_PROPAGATE_CXX_STD ON)
  add_subdirectory(${sources} ${gputape_deps}/abseil-build EXCLUDE_FROM_ALL)
  add_library(gputape_zones INTERFACE)
  target_link_libraries(gputape_zones INTERFACE absl::time)
  target_include_directories(gputape_zones SYSTEM INTERFACE ${sources})
endif()

gputape_library(gputape_http HEADER event2/http.h ARCHIVES event VERSION 2.1.11
  DEBIAN libevent-dev libevent GIT libevent/libevent release-2.1.13-stable)
if(sources)
  set(EVENT__LIBRARY_TYPE STATIC CACHE STRING "")
  foreach(part OPENSSL MBEDTLS BENCHMARK TESTS REGRESS SAMPLES)
    set(EVENT__DISABLE_${part} ON CACHE BOOL "")
  endforeach()
  # It asks for a CMake older than version 4 supports.
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_WARN_DEPRECATED OFF CACHE BOOL "")
  add_subdirectory(${sources} ${gputape_deps}/libevent-build EXCLUDE_FROM_ALL)
  target_compile_options(event_core_static PRIVATE -w)
  target_compile_options(event_extra_static PRIVATE -w)
  add_library(gputape_http INTERFACE)
  target_link_libraries(gputape_http INTERFACE event_extra_static event_core_static)
endif()

if(GPUTAPE_BUILD_PYTHON OR SKBUILD)
  include(${CMAKE_CURRENT_LIST_DIR}/PythonHeaders.cmake)
endif()
gputape_stop_if_missing()
target_compile_options(gputape_fmt INTERFACE "-DFMT_ASSERT(condition,message)=void()")
