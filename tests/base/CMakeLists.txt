kvsim_test(base kvsim_base)
