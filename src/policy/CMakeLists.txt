kvsim_component(policy kvsim_cache kvsim_trace)
