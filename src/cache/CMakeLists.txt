kvsim_component(cache kvsim_base kvsim_model absl::flat_hash_map)
