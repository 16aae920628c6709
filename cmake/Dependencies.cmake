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

# zlib is linked statically, so that the executable needs only the C and C++ runtimes.
find_library(GPUTAPE_ZLIB_ARCHIVE libz.a)
find_path(GPUTAPE_ZLIB_INCLUDE_DIR zlib.h)
if(GPUTAPE_ZLIB_ARCHIVE AND GPUTAPE_ZLIB_INCLUDE_DIR)
  add_library(gputape_zlib INTERFACE)
  target_link_libraries(gputape_zlib INTERFACE ${GPUTAPE_ZLIB_ARCHIVE})
  target_include_directories(gputape_zlib SYSTEM INTERFACE ${GPUTAPE_ZLIB_INCLUDE_DIR})
else()
  gputape_fetch(zlib madler/zlib v1.3.1)
  # Only the part that reads is built. zlib's own CMake file would move a header of its sources.
  enable_language(C)
  set(zlib_sources adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
  list(TRANSFORM zlib_sources PREPEND ${zlib_SOURCE_DIR}/)
  add_library(gputape_zlib STATIC ${zlib_sources})
  set_target_properties(gputape_zlib PROPERTIES UNITY_BUILD OFF)
  target_compile_definitions(gputape_zlib PRIVATE HAVE_UNISTD_H)
  target_include_directories(gputape_zlib SYSTEM PUBLIC ${zlib_SOURCE_DIR})
endif()
