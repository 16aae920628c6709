# One library for each layer, linked only to the layers that it may use.
function(gputape_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(gputape_${name} STATIC ${sources})
  target_link_libraries(gputape_${name} PUBLIC ${ARGN})
endfunction()

gputape_layer(base fmt::fmt-header-only)
target_include_directories(gputape_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(gputape_base PUBLIC GPUTAPE_VERSION="${PROJECT_VERSION}")

gputape_layer(model gputape_base)
gputape_layer(tape gputape_model nlohmann_json::nlohmann_json)
gputape_layer(importers gputape_tape)
gputape_layer(sources gputape_model ${CMAKE_DL_LIBS})
gputape_layer(link gputape_model)
gputape_layer(recorder gputape_sources gputape_link gputape_tape Threads::Threads)
gputape_layer(analysis gputape_tape)
gputape_layer(views gputape_analysis)
