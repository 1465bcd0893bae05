find_package(tomlplusplus REQUIRED)

kvsim_component(settings kvsim_base tomlplusplus::tomlplusplus)
