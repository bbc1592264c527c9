add_executable(histories histories.cpp)
target_include_directories(histories PRIVATE ${PROJECT_SOURCE_DIR}/apps/examples)
target_link_libraries(histories PRIVATE troupe::troupe)
target_compile_options(histories PRIVATE -O1)
add_dependencies(histories test_trouble)

add_test(NAME chaos.checkers COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/checkers_test.py)
add_test(NAME chaos.namespaces
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/chaos.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --seconds 30 --seed 1)
set_tests_properties(chaos.namespaces PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 PROCESSORS 2)
