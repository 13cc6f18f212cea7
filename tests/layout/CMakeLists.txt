add_test(NAME Layout.FoldersUseOnlyWhatTheyMay
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_SOURCE_DIR})
add_test(NAME Layout.PlantedViolationsAreFound COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/planted.sh)
