# What `run --instrument` puts on the job's PYTHONPATH. It suits any Python, and needs only libc.
set(folder ${PROJECT_BINARY_DIR}/lib/gputape/instrument)

add_library(gputape_instrument MODULE notes.cpp $<TARGET_OBJECTS:gputape_client>)
target_include_directories(gputape_instrument PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(gputape_instrument PRIVATE -fno-exceptions -U_GLIBCXX_ASSERTIONS)
file(CONFIGURE OUTPUT notes.map CONTENT "{ global: gputape_*; local: *; };\n")
target_link_options(gputape_instrument PRIVATE LINKER:--gc-sections LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/notes.map)
set_target_properties(gputape_instrument PROPERTIES OUTPUT_NAME gputape-notes
  LIBRARY_OUTPUT_DIRECTORY ${folder}/gputape_instrument)
install(TARGETS gputape_instrument DESTINATION ${GPUTAPE_PRIVATE_DIR}/instrument/gputape_instrument)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(module IN LISTS modules)
  configure_file(${module} ${folder}/${module} COPYONLY)
  cmake_path(GET module PARENT_PATH package)
  install(FILES ${module} DESTINATION ${GPUTAPE_PRIVATE_DIR}/instrument/${package})
endforeach()
