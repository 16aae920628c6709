# One library for each layer, linked only to the layers that it may use.
function(gputape_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(gputape_${name} STATIC ${sources})
  target_link_libraries(gputape_${name} PUBLIC ${ARGN})
  if(NOT name STREQUAL client)
    gputape_compile_quickly(gputape_${name} <fmt/format.h>)
  endif()
endfunction()

gputape_layer(base gputape_fmt gputape_utf8proc Threads::Threads)
target_include_directories(gputape_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(gputape_base PUBLIC GPUTAPE_VERSION="${PROJECT_VERSION}")

set_source_files_properties(base/fmt_library.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

# It is to need nothing but the C library.
gputape_layer(client)
target_compile_options(gputape_client PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
target_include_directories(gputape_client PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
gputape_layer(os gputape_base)
gputape_layer(model gputape_os)
gputape_layer(tape gputape_model gputape_zlib gputape_json)
gputape_layer(importers gputape_tape gputape_zones Threads::Threads)
# Shared libraries must be able to leave it out.
set_source_files_properties(importers/input/named_zone.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
gputape_layer(sources gputape_model ${CMAKE_DL_LIBS})
gputape_layer(link gputape_model)
gputape_layer(analysis gputape_tape)
gputape_layer(recorder gputape_sources gputape_link gputape_tape Threads::Threads)
gputape_layer(views gputape_analysis)
gputape_layer(api gputape_client gputape_views gputape_importers gputape_link gputape_sources Threads::Threads)
target_include_directories(gputape_api PUBLIC ${PROJECT_SOURCE_DIR}/include)

# The code that runs for each mark or reading.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT GPUTAPE_BUILD_TESTS)
  foreach(layer client model tape importers)
    target_compile_options(gputape_${layer} PRIVATE -O2)
  endforeach()
  set_source_files_properties(analysis/series/buckets.cpp analysis/series/history.cpp
    PROPERTIES COMPILE_OPTIONS -O2)
endif()

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gputape ${cli_sources})
gputape_compile_quickly(gputape <fmt/format.h>)
target_link_libraries(gputape PRIVATE gputape_recorder gputape_api gputape_cli11 gputape_http)
set_target_properties(gputape PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_options(gputape PRIVATE LINKER:--gc-sections)
# A conda environment's LD_LIBRARY_PATH can put an older C++ runtime first.
if(GPUTAPE_HAS_STATIC_LIBSTDCXX)
  target_link_options(gputape PRIVATE -static-libstdc++)
endif()
foreach(helper plot table tracker)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/helper.in ${PROJECT_BINARY_DIR}/bin/gputape-${helper}
    @ONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
    WORLD_EXECUTE)
endforeach()

if(SKBUILD)
  install(TARGETS gputape DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS gputape DESTINATION bin)
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/python/gputape/_plot.py DESTINATION bin RENAME gputape-plot)
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/python/gputape/_table.py DESTINATION bin RENAME gputape-table)
  install(PROGRAMS ${PROJECT_SOURCE_DIR}/python/gputape/_tracker.py DESTINATION bin RENAME gputape-tracker)
endif()
