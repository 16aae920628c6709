add_executable(mark-cost mark_cost.cpp)
target_link_libraries(mark-cost PRIVATE gputape_shared)

add_executable(stack-reader stack_reader.cpp)
target_link_libraries(stack-reader PRIVATE gputape_sources)

add_executable(many-marks many_marks.cpp)
target_link_libraries(many-marks PRIVATE gputape_marks)

# Built here too, so that they are linted. Tests build them against an installed copy.
add_executable(example-train ${PROJECT_SOURCE_DIR}/examples/cpp/train.cpp)
target_link_libraries(example-train PRIVATE gputape_shared)

add_executable(example-train-c ${PROJECT_SOURCE_DIR}/examples/c/train.c)
target_link_libraries(example-train-c PRIVATE gputape_marks)

add_executable(make-tape long_run/main.cpp long_run/training.cpp)
target_link_libraries(make-tape PRIVATE gputape_tape)
target_compile_definitions(make-tape PRIVATE FMT_HEADER_ONLY)

add_executable(floor monitors/floor.c)
# As a library, CMake would make -lnvidia-ml of it, and there is only libnvidia-ml.so.1.
target_link_options(floor PRIVATE LINKER:--no-as-needed $<TARGET_FILE:sim_nvml>)
add_dependencies(floor sim_nvml)

add_library(null_nvml MODULE monitors/null_nvml.cpp)
target_include_directories(null_nvml PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(null_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/null)

add_executable(file-floor monitors/file_floor.c)

add_subdirectory(findings)
add_subdirectory(cluster)
add_subdirectory(history)

add_executable(stack-day stack_day.cpp)
target_link_libraries(stack-day PRIVATE gputape_recorder)
