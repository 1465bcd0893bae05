kvsim_component(cli kvsim_report)
target_link_libraries(kvsim_cli PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>
  $<BUILD_INTERFACE:spdlog::spdlog_header_only> $<BUILD_INTERFACE:fmt::fmt-header-only>)
# These two include large header-only libraries and seldom change.
set_source_files_properties(flags.cc log.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The library takes every .cc file, hence this ending.
add_executable(kvsim main.cpp)
kvsim_fast_start(kvsim)
target_link_libraries(kvsim PRIVATE kvsim_cli)
