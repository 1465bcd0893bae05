kvsim_component(settings kvsim_base tomlplusplus::tomlplusplus yaml-cpp)
target_compile_definitions(kvsim_settings PUBLIC TOML_HEADER_ONLY=0)
set_source_files_properties(toml_library.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The newest release comes first.
kvsim_embed(kvsim_settings kVllmFlagLists
  server/flags/vllm-0.36.tsv server/flags/vllm-0.33.tsv server/flags/vllm-other.tsv)
kvsim_embed(kvsim_settings kSglangFlagLists
  server/flags/sglang-1.0.tsv server/flags/sglang-other.tsv)
