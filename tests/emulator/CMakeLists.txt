p11emu_test(emulator_tests FOLDERS . LIBRARIES p11emu_emulator)
