# How the folders of src/ and tests/ become targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A folder compiles as one unit: library headers are parsed once, and hot calls inline across files.
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Fused multiply-add would make step times differ between machines.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

# Makes the library kvsim_NAME from the .cc files below the current folder, linked to ARGN.
function(kvsim_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(kvsim_${name} STATIC ${sources})
  target_compile_features(kvsim_${name} PUBLIC cxx_std_20)
  target_include_directories(kvsim_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(kvsim_${name} PUBLIC ${ARGN})
  set_target_properties(kvsim_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY KVSIM_COMPONENTS kvsim_${name})
endfunction()

# Makes the test program NAME_test from the *_test.cc files of the current folder, linked to ARGN.
function(kvsim_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE KVSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST)
endfunction()
