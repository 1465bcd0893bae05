find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

kvsim_component(cli kvsim_settings)
foreach(folder report study policy)
  if(TARGET kvsim_${folder})
    target_link_libraries(kvsim_cli PUBLIC kvsim_${folder})
  endif()
endforeach()
target_link_libraries(kvsim_cli PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>
  $<BUILD_INTERFACE:spdlog::spdlog_header_only> $<BUILD_INTERFACE:fmt::fmt-header-only>)
# These two include large header-only libraries and seldom change.
set_source_files_properties(flags.cc log.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Policies' constructor is in src/policy.
if(TARGET kvsim_policy)
  add_executable(kvsim main.cpp)
  kvsim_fast_start(kvsim)
  target_link_libraries(kvsim PRIVATE kvsim_cli)
endif()
