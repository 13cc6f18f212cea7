find_package(nlohmann_json REQUIRED)

# Shared with the benchmark.
p11emu_sources(sources support)
add_library(p11emu_clients_test_support STATIC ${sources})
target_link_libraries(p11emu_clients_test_support
  PUBLIC p11emu_clients p11emu_test_support
  PRIVATE nlohmann_json::nlohmann_json)

p11emu_test(clients_tests
  FOLDERS bench cli examples manage measure module papers process report
  NEEDS p11emu_command
  LIBRARIES p11emu_clients_test_support)
