find_package(Boost 1.81 REQUIRED COMPONENTS unit_test_framework)
find_package(Eigen3 REQUIRED NO_MODULE)

# A target's files in one folder compile as one. They share their headers and templates, which are
# most of their time.
function(troupe_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TROUPE_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  foreach(file IN LISTS files)
    cmake_path(ABSOLUTE_PATH file)
    string(REGEX MATCH "([a-z]+)/[^/]+$" tail ${file})
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
  endforeach()
endfunction()

add_library(test_support STATIC support/main.cpp support/memory_cap.cpp support/process.cpp
  support/relay.cpp support/test_cluster.cpp)
troupe_unite(test_support)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  BOOST_TEST_DYN_LINK PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" SOURCES="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC troupe_internals Boost::unit_test_framework Eigen3::Eigen)
# Tests wait on processes far more than they compute, and compile twice as fast this way.
target_compile_options(test_support PUBLIC -O0)
if(TROUPE_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # It takes a united file for a header, and so warns of each fixture in an anonymous namespace.
  target_compile_options(test_support PUBLIC -Wno-subobject-linkage)
endif()

# When a suite counts as hung. Under a sanitizer, the examples take five to ten times as long.
set(suite_seconds 600)
if(TROUPE_SANITIZE)
  set(suite_seconds 1800)
endif()

# Each file is one suite of its own name, and each suite one ctest test. Further arguments are
# headers to precompile.
function(troupe_tests program folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(${program} ${files})
  troupe_unite(${program})
  target_link_libraries(${program} PRIVATE test_support)
  if(ARGN)
    target_precompile_headers(${program} PRIVATE ${ARGN})
  endif()
  foreach(file IN LISTS files)
    cmake_path(GET file STEM suite)
    string(REGEX REPLACE "_test$" "" name ${suite})
    add_test(NAME ${folder}.${name} COMMAND ${program} --run_test=${suite})
    set_tests_properties(${folder}.${name} PROPERTIES TIMEOUT ${suite_seconds})
  endforeach()
endfunction()

troupe_tests(unit_tests unit <boost/test/unit_test.hpp> <protocol/batch.hpp>)
troupe_tests(cluster_tests cluster <support/test_cluster.hpp> <troupe/troupe.hpp>)

# The simulator has one thread, and fibers that this sanitizer cannot follow.
if(NOT TROUPE_SANITIZE STREQUAL thread)
  add_subdirectory(sim)
  troupe_tests(sim_tests sim)
  add_dependencies(sim_tests simulate)
  add_test(NAME sim.short COMMAND simulate --seed 3001 --seeds 300)
  set_tests_properties(sim.short sim.seeds PROPERTIES PROCESSORS 2)
endif()

add_subdirectory(chaos)
add_subdirectory(fuzz)
target_link_libraries(unit_tests PRIVATE fuzz_targets)

# The same programs must behave the same on three nodes.
foreach(name tasks objects actors errors recovery gangs data helpers values readers effects
    deadlocks orphans timers promises coroutines streams direct_calls graphs resume)
  add_test(NAME cluster.${name}.three_nodes COMMAND cluster_tests --run_test=${name}_test -- three_nodes)
  set_tests_properties(cluster.${name}.three_nodes PROPERTIES TIMEOUT ${suite_seconds})
endforeach()

# And where no call can be watched.
foreach(name effects actors recovery)
  add_test(NAME cluster.${name}.unwatched COMMAND cluster_tests --run_test=${name}_test)
  set_tests_properties(cluster.${name}.unwatched PROPERTIES TIMEOUT ${suite_seconds}
    ENVIRONMENT TROUPE_WATCH=0)
endforeach()

# A driver for tests to watch, and to kill.
add_executable(test_driver cluster/driver.cpp)
target_link_libraries(test_driver PRIVATE troupe::troupe)

# Another program, which shares detached actors with the tests.
add_executable(test_tenant cluster/tenant.cpp)
target_link_libraries(test_tenant PRIVATE troupe::troupe)
target_compile_options(test_tenant PRIVATE -O0)

foreach(release 1 2 3)
  add_executable(test_wallet_${release} cluster/wallet.cpp)
  target_link_libraries(test_wallet_${release} PRIVATE troupe::troupe)
  target_compile_definitions(test_wallet_${release} PRIVATE RELEASE=${release})
  target_compile_options(test_wallet_${release} PRIVATE -O0)
  add_dependencies(cluster_tests test_wallet_${release})
endforeach()

# Another program, which shares data jobs with the tests.
add_executable(test_reader cluster/reader.cpp)
target_include_directories(test_reader PRIVATE .)
target_link_libraries(test_reader PRIVATE troupe::troupe)
target_compile_options(test_reader PRIVATE -O0)

add_executable(test_resumed cluster/resumed.cpp)
target_include_directories(test_resumed PRIVATE .)
target_link_libraries(test_resumed PRIVATE troupe::troupe)
target_compile_options(test_resumed PRIVATE -O0)

add_executable(test_observed cluster/observed.cpp)
target_link_libraries(test_observed PRIVATE troupe::troupe)
target_compile_options(test_observed PRIVATE -O0)

add_executable(test_overload cluster/overload.cpp)
target_include_directories(test_overload PRIVATE .)
target_link_libraries(test_overload PRIVATE troupe::troupe)
target_compile_options(test_overload PRIVATE -O0)
set_tests_properties(cluster.limits PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)
if(TROUPE_SANITIZE)
  # A sanitizer's own memory would pass every cap.
  set_tests_properties(cluster.limits PROPERTIES DISABLED ON)
endif()

# A program with a library of its own, which it names by an RPATH, and that library's next build.
add_library(test_private_library SHARED cluster/private_library.cpp)
add_library(test_rebuilt_library SHARED cluster/private_library.cpp)
target_compile_definitions(test_private_library PRIVATE RATE=20)
target_compile_definitions(test_rebuilt_library PRIVATE RATE=30)
set_target_properties(test_private_library test_rebuilt_library PROPERTIES NO_SONAME ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_executable(test_with_library cluster/with_library.cpp)
target_link_libraries(test_with_library PRIVATE troupe::troupe -ltest_private_library)
target_link_directories(test_with_library PRIVATE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(test_with_library test_private_library)
target_compile_options(test_with_library PRIVATE -O0)
target_link_options(test_with_library PRIVATE LINKER:--disable-new-dtags)
set_target_properties(test_with_library PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

find_package(OpenMP REQUIRED)
add_executable(test_ordinary cluster/ordinary.cpp)
target_link_libraries(test_ordinary PRIVATE troupe::troupe OpenMP::OpenMP_CXX OpenSSL::Crypto)
target_compile_options(test_ordinary PRIVATE -O0)

add_library(test_trouble MODULE support/trouble.cpp)
target_compile_options(test_trouble PRIVATE -fno-sanitize=all)
target_link_options(test_trouble PRIVATE -fno-sanitize=all)
set_target_properties(test_trouble PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(test_starved cluster/starved.cpp)
target_link_libraries(test_starved PRIVATE troupe::troupe)
target_compile_options(test_starved PRIVATE -O0)

add_executable(test_static_library cluster/static_library.cpp)
target_link_libraries(test_static_library PRIVATE troupe::troupe)
target_compile_options(test_static_library PRIVATE -O0)
target_link_options(test_static_library PRIVATE -static-libstdc++)

add_executable(test_failing_service cluster/failing_service.cpp)
target_link_libraries(test_failing_service PRIVATE troupe_internals)

add_dependencies(cluster_tests troupe_program hello ep uts wordcount bank tally jacobi train
  ring skynet cholesky test_reader test_driver test_tenant test_observed test_overload test_with_library
  test_rebuilt_library test_ordinary test_static_library test_failing_service
  test_resumed test_starved test_trouble)

foreach(name install compile_errors)
  add_test(NAME package.${name} COMMAND ${CMAKE_COMMAND}
    -DSOURCES=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/package/${name}.cmake)
endforeach()

foreach(name ssh compose)
  add_test(NAME deploy.${name}
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/deploy/${name}.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  set_tests_properties(deploy.${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/chaos)
endforeach()

add_test(NAME dashboard.pages
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/dashboard/pages.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(dashboard.pages PROPERTIES TIMEOUT ${suite_seconds} SKIP_RETURN_CODE 77
  ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/chaos:${CMAKE_CURRENT_SOURCE_DIR}/deploy)

add_test(NAME docs.manual
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/manual.py ${CMAKE_CXX_COMPILER})

if(TROUPE_SANITIZE)
  # These take the programs where a sanitizer's libraries are not.
  set_tests_properties(package.install deploy.ssh deploy.compose PROPERTIES DISABLED ON)
endif()
