find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
# For its parser of PKCS#11 URIs.
pkg_check_modules(P11KIT REQUIRED IMPORTED_TARGET p11-kit-1)
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

p11emu_embed(page_parts.inc ${CHART_JS} report/page/plots.js report/page/style.css)

# Everything but main(), so that tests can link it.
p11emu_sources(sources analysis bench cli commands measure module report)
add_library(p11emu_clients STATIC ${sources})
target_link_libraries(p11emu_clients
  PUBLIC p11emu_emulator p11emu_cryptoki
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::P11KIT)
# These two take most of the build's time, and none of the command's.
set_source_files_properties(cli/parser.cpp report/json_format.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(p11emu_command main.cpp)
target_link_libraries(p11emu_command PRIVATE p11emu_clients)
set_target_properties(p11emu_command PROPERTIES
  OUTPUT_NAME p11emu
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The command loads the module that lies beside it.
add_dependencies(p11emu_command p11emu_module)
