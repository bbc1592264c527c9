add_executable(histories histories.cpp)
target_include_directories(histories PRIVATE ${PROJECT_SOURCE_DIR}/apps/examples)
target_link_libraries(histories PRIVATE troupe::troupe)
target_compile_options(histories PRIVATE -O1)
add_dependencies(histories test_trouble)

add_test(NAME chaos.checkers COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/checkers_test.py)
add_test(NAME chaos.namespaces
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/chaos.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --seconds 30 --seed 1)
add_executable(orders_with_points ${PROJECT_SOURCE_DIR}/apps/examples/orders/main.cpp)
target_link_libraries(orders_with_points PRIVATE troupe::troupe orders_http)
target_compile_definitions(orders_with_points PRIVATE WITH_POINTS)
target_compile_options(orders_with_points PRIVATE -O0)
set_target_properties(orders_with_points PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(orders_with_points orders)
set(service python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/service.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --seconds 20)
add_test(NAME chaos.orders COMMAND ${service})
add_test(NAME chaos.orders_on_postgres COMMAND ${service} --seed 2 --postgres)
add_test(NAME chaos.submitted
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/submitted.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --seconds 20)
set_tests_properties(chaos.namespaces chaos.orders chaos.orders_on_postgres chaos.submitted
  PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 PROCESSORS 2)
