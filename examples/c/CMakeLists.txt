cmake_minimum_required(VERSION 3.22)
project(train LANGUAGES C)

find_package(gputape REQUIRED)
add_executable(train train.c)
target_link_libraries(train PRIVATE gputape::marks)
