kvsim_test(trace kvsim_trace)
