find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE kvsim_cli kvsim_testing)
nanobind_add_stub(core_stub MODULE _core OUTPUT _core.pyi
  PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)

install(TARGETS _core DESTINATION kvsim)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION kvsim)
