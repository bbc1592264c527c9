add_library(fuzz_targets STATIC records.cpp values.cpp config.cpp text.cpp)
target_include_directories(fuzz_targets PUBLIC ..)
target_link_libraries(fuzz_targets PUBLIC troupe_internals)

add_library(fuzz_entry OBJECT main.cpp)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)

if(TROUPE_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()
