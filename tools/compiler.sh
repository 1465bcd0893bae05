# shellcheck shell=sh
# Sourced at the root by the scripts that compile. The wheel's build folder is a twin of build/, so
# ccache compiles the library once for both. It tells compilers apart by name, and CMake and pip
# would choose different ones.
export CCACHE_BASEDIR="$PWD" CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_GENERATOR=Ninja
export CXX="${CXX:-c++}" CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
