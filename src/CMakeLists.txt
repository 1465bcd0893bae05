# A folder depends only on those listed before it.
foreach(folder base trace model cache policy engine settings study report cli testing)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
