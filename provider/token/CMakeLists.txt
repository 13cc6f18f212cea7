# A private libcrypto: the host's may have an engine that sends every key back to this module.
find_library(STATIC_LIBCRYPTO libcrypto.a REQUIRED)
find_package(SQLite3 REQUIRED)

p11emu_sources(sources .)
add_library(p11emu_token STATIC ${sources})
target_link_libraries(p11emu_token PUBLIC p11emu_cryptoki ${STATIC_LIBCRYPTO} SQLite::SQLite3)
