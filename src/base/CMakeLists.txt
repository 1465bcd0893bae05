kvsim_component(base absl::strings absl::str_format absl::time nlohmann_json::nlohmann_json
  Threads::Threads)
target_compile_definitions(kvsim_base PRIVATE KVSIM_VERSION="${PROJECT_VERSION}")
