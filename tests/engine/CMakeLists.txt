kvsim_test(engine kvsim_engine)
