kvsim_component(study kvsim_settings kvsim_engine kvsim_model kvsim_trace)

# As one unit this folder would be the slowest step of the build, so it is two.
get_target_property(sources kvsim_study SOURCES)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP one_run)
list(FILTER sources INCLUDE REGEX "/study/(batch|check|compare|curve|fit)/[^/]*$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP many_runs)
set_target_properties(kvsim_study PROPERTIES UNITY_BUILD_MODE GROUP)
