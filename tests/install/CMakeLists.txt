# machine/ has the tests that need root or minutes; ./dev test-install and ./dev fresh run those.
# These load the module into programs that were built without a sanitiser.
if(NOT P11EMU_SANITIZE)
  file(STRINGS prefix.sh cases REGEX "^test_.*\\(\\) {$")
  list(TRANSFORM cases REPLACE "^test_(.*)\\(.*" "\\1")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prefix.sh)
  foreach(case IN LISTS cases)
    add_test(NAME Install.${case}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/prefix.sh ${PROJECT_BINARY_DIR} ${case})
    set_tests_properties(Install.${case} PROPERTIES TIMEOUT 300)
  endforeach()
endif()
