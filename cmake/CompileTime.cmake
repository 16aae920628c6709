# Most of a file's compile time goes to its libraries' headers and templates. A single build therefore
# compiles each target as one file, and a build for development precompiles those headers.

# gputape_compile_quickly(TARGET [HEADER...]), with any headers that most of its files include.
function(gputape_compile_quickly target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(GPUTAPE_UNITY)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  elseif(count GREATER 4)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map>
      <memory> <mutex> <optional> <set> <span> <string> <vector> ${ARGN})
  endif()
endfunction()
