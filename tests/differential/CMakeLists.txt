kvsim_test(differential kvsim_study)
