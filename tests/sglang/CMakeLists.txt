kvsim_test(sglang kvsim_engine)
