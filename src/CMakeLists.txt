# A folder depends only on those listed before it.
foreach(folder base trace model cache policy engine settings study report cli testing)
  add_subdirectory(${folder})
endforeach()
