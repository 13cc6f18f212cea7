p11emu_test(token_core_tests FOLDERS . NEEDS p11emu_module)
