# Each library comes from the system if it is there, else from its own repository at a pinned tag.
include(FetchContent)

set(GPUTAPE_GIT_BASE "https://github.com" CACHE STRING "Where missing libraries are fetched from")

# gputape_fetch(PACKAGE REPOSITORY TAG) downloads it, and sets `folder` to its name in lower case.
macro(gputape_fetch package repository tag)
  set(url "${GPUTAPE_GIT_BASE}/${repository}.git")
  string(TOLOWER ${package} folder)
  if(NOT EXISTS "${FETCHCONTENT_BASE_DIR}/${folder}-src/CMakeLists.txt")
    # Asking first turns a wall of download errors into one line.
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env GIT_TERMINAL_PROMPT=0 git ls-remote --exit-code ${url} ${tag}
      RESULT_VARIABLE unreachable TIMEOUT 20 OUTPUT_QUIET ERROR_QUIET)
    if(unreachable)
      set(packages "libcli11-dev libfmt-dev nlohmann-json3-dev libevent-dev zlib1g-dev")
      string(APPEND packages " libutf8proc-dev libabsl-dev")
      if(GPUTAPE_BUILD_TESTS)
        string(APPEND packages " libgmock-dev librapidcheck-dev")
      endif()
      message(FATAL_ERROR
        "${package} is not installed and ${url} cannot be reached. On Debian or Ubuntu:\n"
        "  sudo apt-get install ${packages}\n")
    endif()
  endif()
  # SOURCE_SUBDIR names nothing, so that the library can be added without its install rules.
  FetchContent_Declare(${folder} GIT_REPOSITORY ${url} GIT_TAG ${tag} GIT_SHALLOW TRUE
    SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${folder})
endmacro()

# gputape_require(PACKAGE MINIMUM_VERSION TARGET REPOSITORY TAG); MINIMUM_VERSION may be "".
macro(gputape_require package version target repository tag)
  find_package(${package} ${version} CONFIG QUIET)
  if(NOT TARGET ${target})
    gputape_fetch(${package} ${repository} ${tag})
    add_subdirectory(${${folder}_SOURCE_DIR} ${${folder}_BINARY_DIR} EXCLUDE_FROM_ALL)
  endif()
endmacro()

gputape_require(CLI11 2.1 CLI11::CLI11 CLIUtils/CLI11 v2.4.2)
gputape_require(fmt 8.1 fmt::fmt-header-only fmtlib/fmt 10.2.1)
gputape_require(nlohmann_json 3.10 nlohmann_json::nlohmann_json nlohmann/json v3.11.3)
find_package(Threads REQUIRED)

# Its headers alone: see src/base/fmt_library.cpp.
add_library(gputape_fmt INTERFACE)
target_include_directories(gputape_fmt SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(gputape_fmt INTERFACE "-DFMT_ASSERT(condition,message)=void()")

# gputape_archives(TARGET HEADER NAME...) makes TARGET of the system's static libraries, if they are
# all there. The executable is to need only the C runtime.
function(gputape_archives target header)
  find_path(GPUTAPE_${target}_INCLUDE_DIR ${header})
  set(archives "")
  foreach(name ${ARGN})
    find_library(GPUTAPE_${name}_ARCHIVE lib${name}.a)
    list(APPEND archives ${GPUTAPE_${name}_ARCHIVE})
  endforeach()
  if(GPUTAPE_${target}_INCLUDE_DIR AND NOT archives MATCHES NOTFOUND)
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE ${archives})
    target_include_directories(${target} SYSTEM INTERFACE ${GPUTAPE_${target}_INCLUDE_DIR})
  endif()
endfunction()

gputape_archives(gputape_utf8proc utf8proc.h utf8proc)
if(NOT TARGET gputape_utf8proc)
  gputape_fetch(utf8proc JuliaStrings/utf8proc v2.9.0)
  add_library(gputape_utf8proc STATIC ${utf8proc_SOURCE_DIR}/utf8proc.c)
  target_compile_definitions(gputape_utf8proc PUBLIC UTF8PROC_STATIC)
  target_include_directories(gputape_utf8proc SYSTEM PUBLIC ${utf8proc_SOURCE_DIR})
endif()

gputape_archives(gputape_zones absl/time/time.h absl_time absl_time_zone absl_civil_time absl_int128)
if(NOT TARGET gputape_zones)
  gputape_fetch(abseil abseil/abseil-cpp 20240116.2)
  set(ABSL_PROPAGATE_CXX_STD ON)
  add_subdirectory(${abseil_SOURCE_DIR} ${abseil_BINARY_DIR} EXCLUDE_FROM_ALL)
  add_library(gputape_zones INTERFACE)
  target_link_libraries(gputape_zones INTERFACE absl::time)
  target_include_directories(gputape_zones SYSTEM INTERFACE ${abseil_SOURCE_DIR})
endif()

gputape_archives(gputape_zlib zlib.h z)
if(NOT TARGET gputape_zlib)
  gputape_fetch(zlib madler/zlib v1.3.1)
  # Only the part that reads is built. zlib's own CMake file would move a header of its sources.
  set(zlib_sources adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
  list(TRANSFORM zlib_sources PREPEND ${zlib_SOURCE_DIR}/)
  add_library(gputape_zlib STATIC ${zlib_sources})
  target_compile_definitions(gputape_zlib PRIVATE HAVE_UNISTD_H)
  target_include_directories(gputape_zlib SYSTEM PUBLIC ${zlib_SOURCE_DIR})
endif()
