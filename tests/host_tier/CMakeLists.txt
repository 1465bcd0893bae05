kvsim_test(host_tier kvsim_engine)
