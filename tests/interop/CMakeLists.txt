find_file(PKCS11_SPY pkcs11-spy.so PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib REQUIRED)
# ./dev unpacks it in the build folder. If it is missing, the tests that need it fail.
set(PKCS11_PROVIDER
  ${PROJECT_BINARY_DIR}/pkcs11-provider/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/ossl-modules/pkcs11.so
  CACHE FILEPATH "OpenSSL's pkcs11-provider")

p11emu_test(interop_tests FOLDERS . NEEDS p11emu_command)
set_source_files_properties(fixture.cpp PROPERTIES COMPILE_DEFINITIONS
  "PKCS11_SPY=\"${PKCS11_SPY}\";PKCS11_PROVIDER=\"${PKCS11_PROVIDER}\"")
