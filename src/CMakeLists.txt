# A folder depends only on those listed before it.
foreach(folder base trace model cache policy engine settings study report cli testing)
  add_subdirectory(${folder})
endforeach()

# tools/sanitize optimises only the folders in which its tests spend their time.
foreach(folder cache policy engine)
  target_compile_options(kvsim_${folder} PRIVATE $<$<CONFIG:Sanitize>:-O1>)
endforeach()
