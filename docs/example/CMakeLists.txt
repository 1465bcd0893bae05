cmake_minimum_required(VERSION 3.22)
project(headroom LANGUAGES CXX)

find_package(kvsim REQUIRED)

add_executable(replay replay.cc)
target_link_libraries(replay PRIVATE kvsim::kvsim)

add_executable(my-kvsim main.cc)
target_link_libraries(my-kvsim PRIVATE kvsim::kvsim)

add_executable(headroom_test headroom_test.cc)
target_link_libraries(headroom_test PRIVATE kvsim::testing GTest::gtest_main)

enable_testing()
add_test(NAME replay COMMAND replay ${PROJECT_SOURCE_DIR}/../../traces/chat.jsonl)
add_test(NAME unit COMMAND headroom_test)
add_test(NAME scenarios
  COMMAND my-kvsim check ${PROJECT_SOURCE_DIR}/scenarios.toml --admission headroom)
