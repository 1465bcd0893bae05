kvsim_component(report kvsim_study)
