add_executable(mark-cost EXCLUDE_FROM_ALL mark_cost.cpp)
target_link_libraries(mark-cost PRIVATE gputape_shared)
