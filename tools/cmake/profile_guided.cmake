# The replay is many short functions behind seams, none of which stands out in a profile. Told which
# branches are taken, GCC makes it about a fifth faster. No result depends on this.
option(KVSIM_PROFILE_GUIDED "Optimise the replay by a training run (GCC's release builds)" ON)

include(CheckCXXCompilerFlag)

# Compiles the library TARGET as one unit, twice: first with counters, for the program in the file
# TRAINER to run, and then by those counts.
function(kvsim_guide_by_profile target trainer)
  if(NOT (KVSIM_PROFILE_GUIDED AND CMAKE_UNITY_BUILD AND CMAKE_BUILD_TYPE STREQUAL "Release"
          AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU") OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"" OUTPUT_VARIABLE includes)
  list(JOIN includes "\n" includes)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/whole.cc)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${includes}\n")
  set_source_files_properties(${unit} PROPERTIES OBJECT_DEPENDS ${trainer})
  # Both builds must have the same name, which is also that of the counts.
  set(name "SHELL:-dumpdir \"${CMAKE_CURRENT_BINARY_DIR}/\" -dumpbase whole")
  set(counts ${CMAKE_CURRENT_BINARY_DIR}/whole.gcda)

  add_library(${target}_counting OBJECT ${unit})
  get_target_property(libraries ${target} LINK_LIBRARIES)
  target_link_libraries(${target}_counting PUBLIC ${libraries})
  target_compile_options(${target}_counting PRIVATE -fprofile-generate ${name})
  target_link_options(${target}_counting INTERFACE -fprofile-generate)
  add_executable(${target}_trainer ${trainer})
  target_link_libraries(${target}_trainer PRIVATE ${target}_counting)
  add_custom_command(OUTPUT ${counts}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${counts}
    COMMAND ${target}_trainer
    DEPENDS ${target}_trainer
    COMMENT "Replaying generated traces, to count the engine's branches")

  set_target_properties(${target} PROPERTIES SOURCES "${unit};${counts}")
  # Most loops here run once or twice and most structs have just been written, so making copies of
  # the former, and moving the latter with vector or string instructions, costs more than it saves.
  # GCC's usual limits on inlining are spent long before the hot calls of so large a unit are.
  check_cxx_compiler_flag(-mstringop-strategy=libcall KVSIM_HAS_STRING_STRATEGY)
  target_compile_options(${target} PRIVATE -fprofile-use -fprofile-partial-training ${name}
    -fno-unroll-loops -fno-peel-loops -fno-split-loops -fno-unswitch-loops -fno-tracer
    -fno-split-paths -fno-tree-vectorize -fno-tree-slp-vectorize -falign-functions=64 -fno-plt
    --param=inline-unit-growth=300 --param=max-inline-insns-auto=120
    --param=max-inline-insns-single=400 --param=large-function-growth=600
    --param=large-function-insns=10000 --param=large-stack-frame-growth=4000
    -Wno-array-bounds  # so inlined, Abseil's B-tree draws false warnings
    $<$<BOOL:${KVSIM_HAS_STRING_STRATEGY}>:-mstringop-strategy=libcall>)
  # A compiler cache would not see the counts change.
  set_target_properties(${target} ${target}_counting PROPERTIES
    UNITY_BUILD OFF CXX_COMPILER_LAUNCHER "" EXPORT_COMPILE_COMMANDS OFF)

  # Never built: it gives clang-tidy and editors commands whose options they know.
  add_library(${target}_plain OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${target}_plain PRIVATE ${libraries})
  set_target_properties(${target}_plain PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()
