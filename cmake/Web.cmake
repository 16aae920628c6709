# The page in web/, as strings in the library gputape_web.

# Appends a C++ constant to `code` that holds the file.
function(gputape_embed name path)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/web)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  set(code "${code}const std::string_view ${name} = R\"gputape(${text})gputape\";\n" PARENT_SCOPE)
endfunction()

set(code "#include \"views/page/assets.hpp\"\nnamespace gputape::views {\n")
gputape_embed(kPageScript bundles/page.js)
gputape_embed(kWidgetScript bundles/widget.js)
gputape_embed(kChartStyle charts.css)
gputape_embed(kPageStyle page.css)
file(WRITE ${PROJECT_BINARY_DIR}/web/assets.new "${code}}\n")
file(COPY_FILE ${PROJECT_BINARY_DIR}/web/assets.new ${PROJECT_BINARY_DIR}/web/assets.cpp ONLY_IF_DIFFERENT)
add_library(gputape_web STATIC ${PROJECT_BINARY_DIR}/web/assets.cpp)
target_include_directories(gputape_web PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gputape_views PUBLIC gputape_web)
