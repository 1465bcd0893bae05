add_executable(step_time_probe main.cc step_mix.cc)
target_link_libraries(step_time_probe PRIVATE kvsim_study)
