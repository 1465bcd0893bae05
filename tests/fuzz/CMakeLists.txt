# With Clang and -DKVSIM_FUZZ=ON, each *_fuzzer.cc is a libFuzzer program; see docs/development.md.
option(KVSIM_FUZZ "Build the fuzzers" OFF)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  if(KVSIM_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Compiled all the same, so that it keeps up with the library.
    add_library(${name} OBJECT ${source})
    target_compile_options(${name} PRIVATE -O0)
  endif()
endforeach()
target_link_libraries(model_fuzzer PRIVATE kvsim_model)
target_link_libraries(observed_fuzzer PRIVATE kvsim_study)
target_link_libraries(text_fuzzer PRIVATE kvsim_study)
target_link_libraries(trace_fuzzer PRIVATE kvsim_trace)
