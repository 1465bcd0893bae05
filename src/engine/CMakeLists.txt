kvsim_component(engine kvsim_policy absl::btree)
