cmake_minimum_required(VERSION 3.13)
project(reachwire_examples C)

find_package(reachwire 0.1 REQUIRED)

add_executable(minimal minimal.c)
target_link_libraries(minimal reachwire::reachwire)

add_executable(minimal-static minimal.c)
target_link_libraries(minimal-static reachwire::static)
