option(P11EMU_FUZZ "Link the fuzzers: needs clang, and fuzzer-no-link in P11EMU_SANITIZE" OFF)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
p11emu_sources(sources support)
add_library(p11emu_fuzz_support STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(p11emu_fuzz_support PUBLIC p11emu_test_support p11emu_emulator p11emu_token)

add_custom_target(fuzzers)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  if(P11EMU_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(${name} p11emu_virtual)
  else()
    # Only so that the linter finds it in the compile database.
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  target_link_libraries(${name} PRIVATE p11emu_fuzz_support)
  add_dependencies(fuzzers ${name})
endforeach()

# Only the parts of the command that they need: all of it would double the build's time.
if(P11EMU_FUZZ)
  file(GLOB spy_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/clients/traces/spy/*.cpp)
  target_sources(spy_log_fuzzer PRIVATE ${spy_sources})
  set(workload_sources protocols/workload protocols/step_reader protocols/step keys/key_sizes
                       module/bulk_algorithm)
  list(TRANSFORM workload_sources REPLACE .+ "${PROJECT_SOURCE_DIR}/clients/\\0.cpp")
  target_sources(workload_fuzzer PRIVATE ${workload_sources})
endif()
