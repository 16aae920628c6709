cmake_minimum_required(VERSION 3.16)
project(train LANGUAGES CXX)

find_package(gputape REQUIRED)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE gputape::gputape)
