add_executable(make-cluster main.cpp)
target_link_libraries(make-cluster PRIVATE gputape_tape)
