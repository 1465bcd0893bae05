kvsim_component(trace kvsim_base absl::flat_hash_map simdjson::simdjson ZLIB::ZLIB
  zstd::libzstd_shared)
