# A replay takes milliseconds, and each shared library adds about a tenth of one to every start. So
# the command takes what it can from static archives, where the system has them.
option(KVSIM_STATIC_ARCHIVES "Link the command to static archives where they exist" ON)

# Links the executable TARGET to the archives before anything else. The shared libraries that its
# components name are then not needed, and are dropped.
function(kvsim_fast_start target)
  if(NOT KVSIM_STATIC_ARCHIVES OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
  endif()
  get_filename_component(folder "${absl_DIR}/../.." ABSOLUTE)
  file(GLOB archives ${folder}/libabsl_*.a ${folder}/libyaml-cpp.a
    ${folder}/libz.a ${folder}/libzstd.a)
  get_property(components GLOBAL PROPERTY KVSIM_COMPONENTS)
  foreach(component ${components})
    list(PREPEND archives $<TARGET_FILE:${component}>)
  endforeach()
  target_link_libraries(${target} PRIVATE -Wl,--start-group ${archives} -Wl,--end-group)
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:--gc-sections)
endfunction()
