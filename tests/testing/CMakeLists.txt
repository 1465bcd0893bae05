kvsim_test(testing kvsim_testing)
