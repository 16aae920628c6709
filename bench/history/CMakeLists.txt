add_executable(make-history main.cpp ../findings/virtual_clock.cpp)
target_link_libraries(make-history PRIVATE gputape_recorder)
target_include_directories(make-history PRIVATE ${PROJECT_SOURCE_DIR})
# The libraries must find its clock_gettime before glibc's.
set_target_properties(make-history PROPERTIES ENABLE_EXPORTS ON)
