# The whole module, with this folder's clock linked in place of emulator/clock.cpp.
add_library(p11emu_virtual MODULE clock.cpp)
target_link_libraries(p11emu_virtual PRIVATE p11emu_provider)
set_target_properties(p11emu_virtual PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
