kvsim_test(cache kvsim_engine)
