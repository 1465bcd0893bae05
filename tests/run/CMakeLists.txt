kvsim_test(run kvsim_study)
