kvsim_test(settings kvsim_settings)
