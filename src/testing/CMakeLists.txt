kvsim_component(testing kvsim_study)
