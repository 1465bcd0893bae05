kvsim_test(policy kvsim_engine)
