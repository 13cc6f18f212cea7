p11emu_test(load_tests
  FOLDERS .
  NEEDS p11emu_command
  LIBRARIES p11emu_clients_test_support OpenSSL::SSL)
