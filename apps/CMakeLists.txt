find_package(CLI11 REQUIRED)

file(GLOB verbs CONFIGURE_DEPENDS troupe/*.cpp)
add_executable(troupe_program ${verbs})
set_target_properties(troupe_program PROPERTIES OUTPUT_NAME troupe
  UNITY_BUILD ${TROUPE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(troupe_program PRIVATE troupe_internals CLI11::CLI11)
troupe_strict(troupe_program)
install(TARGETS troupe_program)

# These names would clash with those of a project that fetches Troupe.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

foreach(example hello ep uts wordcount bank crash tally jacobi train chat philosophers asio_loop
    ring skynet)
  add_executable(${example} examples/${example}.cpp)
  target_link_libraries(${example} PRIVATE troupe::troupe)
  troupe_strict(${example})
endforeach()
add_library(orders_http STATIC examples/orders/http.cpp)
target_link_libraries(orders_http PRIVATE Boost::headers)
target_compile_features(orders_http PRIVATE cxx_std_20)
# Beast takes four times as long to compile with optimisation.
target_compile_options(orders_http PRIVATE -O0)
add_executable(orders examples/orders/main.cpp)
target_link_libraries(orders PRIVATE troupe::troupe orders_http)
troupe_strict(orders_http)
troupe_strict(orders)
target_link_libraries(uts PRIVATE OpenSSL::Crypto)
find_package(spdlog REQUIRED)
target_link_libraries(asio_loop PRIVATE spdlog::spdlog)

find_package(PkgConfig)
find_package(OpenMP)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(OPENBLAS IMPORTED_TARGET openblas)
endif()
if(OPENBLAS_FOUND)
  add_executable(cholesky examples/cholesky.cpp)
  target_link_libraries(cholesky PRIVATE troupe::troupe PkgConfig::OPENBLAS)
  troupe_strict(cholesky)
endif()

if(TROUPE_SANITIZE)
  return()
endif()

add_executable(troupe_bench bench/main.cpp bench/entities.cpp bench/gangs.cpp bench/large_state.cpp
  bench/overheads.cpp
  bench/objects.cpp bench/pipelines.cpp bench/savina.cpp bench/scale.cpp bench/stencil.cpp
  bench/usage.cpp bench/workloads.cpp)
target_include_directories(troupe_bench PRIVATE examples)
target_link_libraries(troupe_bench PRIVATE troupe_internals OpenSSL::Crypto)
troupe_strict(troupe_bench)
set_target_properties(troupe_bench PROPERTIES UNITY_BUILD ${TROUPE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# So that its step is vectorised, as the one that Ray Data runs is.
set_source_files_properties(bench/pipelines.cpp PROPERTIES COMPILE_OPTIONS -O3)

if(OPENBLAS_FOUND AND OpenMP_CXX_FOUND)
  add_executable(cholesky_bench bench/cholesky.cpp bench/usage.cpp)
  target_include_directories(cholesky_bench PRIVATE examples)
  target_link_libraries(cholesky_bench PRIVATE troupe_internals PkgConfig::OPENBLAS OpenMP::OpenMP_CXX)
  troupe_strict(cholesky_bench)
endif()

add_library(counting MODULE bench/counting.cpp)
set_target_properties(counting PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
troupe_strict(counting)
