# find_package(kvsim) gives kvsim::kvsim, and kvsim::testing for tests written with GoogleTest.

include(CMakeFindDependencyMacro)
foreach(dependency absl nlohmann_json simdjson Threads tomlplusplus yaml-cpp ZLIB zstd)
  find_dependency(${dependency})
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/kvsim-targets.cmake)

find_package(GTest QUIET)
if(TARGET GTest::gmock)
  set_property(TARGET kvsim::testing APPEND PROPERTY INTERFACE_LINK_LIBRARIES GTest::gmock)
endif()
