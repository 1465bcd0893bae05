find_package(tomlplusplus REQUIRED)
find_package(yaml-cpp REQUIRED)

kvsim_component(settings kvsim_base tomlplusplus::tomlplusplus yaml-cpp)
target_compile_definitions(kvsim_settings PUBLIC TOML_HEADER_ONLY=0)
set_source_files_properties(toml_library.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
