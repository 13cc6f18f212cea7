find_file(SPY_MODULE pkcs11-spy.so PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib REQUIRED)

p11emu_test(traces_tests FOLDERS . NEEDS p11emu_command p11emu_virtual
            LIBRARIES p11emu_clients_test_support)
target_compile_definitions(traces_tests PRIVATE SPY_MODULE="${SPY_MODULE}")
