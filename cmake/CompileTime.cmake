# Most of a file's compile time goes to its libraries' headers. A single build therefore compiles
# each folder as one file, and a build for development precompiles those headers.

# gputape_compile_quickly(TARGET [HEADER...]), with any headers that most of its files include.
function(gputape_compile_quickly target)
  get_target_property(sources ${target} SOURCES)
  if(GPUTAPE_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME name)
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP in_${name})
    endforeach()
    return()
  endif()
  list(LENGTH sources count)
  if(count GREATER 4)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map>
      <memory> <mutex> <optional> <set> <span> <string> <vector> ${ARGN})
  endif()
endfunction()
