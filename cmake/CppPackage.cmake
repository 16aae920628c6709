# libgputape.so, libgputape-marks.so, and what find_package(gputape) needs.
include(CMakePackageConfigHelpers)

add_library(gputape_shared SHARED $<TARGET_OBJECTS:gputape_api> $<TARGET_OBJECTS:gputape_client>)
target_link_libraries(gputape_shared PRIVATE gputape_api)
# Only the objects above are exported, and of them only what the public header declares.
target_link_options(gputape_shared PRIVATE LINKER:--gc-sections LINKER:--exclude-libs,ALL)
target_include_directories(gputape_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(gputape_shared INTERFACE cxx_std_17)
set_target_properties(gputape_shared PROPERTIES OUTPUT_NAME gputape EXPORT_NAME gputape SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(gputape_marks SHARED $<TARGET_OBJECTS:gputape_client>)
# The standard library's templates would be exported too.
file(CONFIGURE OUTPUT marks.map CONTENT "{ global: gputape_*; local: *; };\n")
target_link_options(gputape_marks PRIVATE LINKER:--gc-sections LINKER:--as-needed
  LINKER:--version-script=${PROJECT_BINARY_DIR}/marks.map)
target_include_directories(gputape_marks INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(gputape_marks PROPERTIES OUTPUT_NAME gputape-marks EXPORT_NAME marks SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

install(TARGETS gputape_shared gputape_marks EXPORT gputape LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
install(EXPORT gputape NAMESPACE gputape:: FILE gputapeConfig.cmake DESTINATION lib/cmake/gputape)
write_basic_package_version_file(gputapeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gputapeConfigVersion.cmake DESTINATION lib/cmake/gputape)
