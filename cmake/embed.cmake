# embed_text(PATH): lets code take src/PATH as a string literal with `#include "PATH.inc"`.
function(embed_text path)
  set(source ${PROJECT_SOURCE_DIR}/src/${path})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  file(CONFIGURE OUTPUT generated/${path}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endfunction()
