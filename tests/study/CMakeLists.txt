kvsim_test(study kvsim_report)
