find_package(tomlplusplus REQUIRED)
find_package(yaml-cpp REQUIRED)

kvsim_component(settings kvsim_base tomlplusplus::tomlplusplus yaml-cpp)
