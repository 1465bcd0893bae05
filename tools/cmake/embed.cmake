# Compiles the files ARGN into TARGET. Its sources then include "embedded/NAME.h", which defines
#   inline constexpr EmbeddedFile NAME[];    in the order given
function(kvsim_embed target name)
  set(rows "")
  foreach(path ${ARGN})
    get_filename_component(path ${path} ABSOLUTE)
    get_filename_component(file ${path} NAME)
    file(SIZE ${path} size)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
    string(APPEND rows "    {\"${file}\", {\"${text}\", ${size}}},  // NOLINT\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  endforeach()
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.h @ONLY CONTENT [[
#pragma once
#include "base/embedded_file.h"
namespace kvsim::internal {
inline constexpr EmbeddedFile @name@[] = {
@rows@};
}
]])
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
