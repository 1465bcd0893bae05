kvsim_component(model kvsim_base)
