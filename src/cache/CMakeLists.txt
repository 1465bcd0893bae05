kvsim_component(cache kvsim_base kvsim_model absl::btree absl::flat_hash_map)
