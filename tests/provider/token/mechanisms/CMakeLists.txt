p11emu_test(mechanism_tests FOLDERS . NEEDS p11emu_module LIBRARIES OpenSSL::Crypto)
