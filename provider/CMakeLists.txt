add_subdirectory(cryptoki)
add_subdirectory(token)

# Everything but the entry points, so that tests can run the stack on a virtual clock.
file(GLOB top CONFIGURE_DEPENDS *.cpp)
p11emu_sources(sources layers proxy)
add_library(p11emu_stack STATIC ${top} ${sources})
target_link_libraries(p11emu_stack PUBLIC p11emu_token p11emu_cryptoki p11emu_emulator)

p11emu_sources(sources abi)
add_library(p11emu_module MODULE ${sources})
target_link_libraries(p11emu_module PRIVATE p11emu_stack)
set_target_properties(p11emu_module PROPERTIES
  OUTPUT_NAME p11emu
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map)
target_link_options(p11emu_module PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map
  LINKER:--exclude-libs,ALL
  # Our function tables must not bind to another module's C_* symbols.
  LINKER:-Bsymbolic
  # libcrypto's thread hooks and our fork handlers outlive dlclose.
  LINKER:-z,nodelete)
