kvsim_test(model kvsim_model)
