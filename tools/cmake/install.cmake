# The command, the headers, find_package(kvsim), and the .deb.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(kvsim_library INTERFACE)
target_link_libraries(kvsim_library INTERFACE kvsim_cli)
set_target_properties(kvsim_library PROPERTIES EXPORT_NAME kvsim)

get_property(components GLOBAL PROPERTY KVSIM_COMPONENTS)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/kvsim)
install(TARGETS kvsim)
install(TARGETS kvsim_library ${components} EXPORT kvsim
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/kvsim TYPE INCLUDE)
install(DIRECTORY docs traces TYPE DOC)
install(EXPORT kvsim NAMESPACE kvsim:: FILE kvsim-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(kvsim-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES tools/cmake/kvsim-config.cmake ${PROJECT_BINARY_DIR}/kvsim-config-version.cmake
  DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "kvsim maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What a program that links to the libraries needs.
file(STRINGS tools/packages.txt development_packages REGEX "^(lib|nlohmann|zlib).*-dev$")
list(FILTER development_packages EXCLUDE REGEX clang)
list(JOIN development_packages ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
include(CPack)
