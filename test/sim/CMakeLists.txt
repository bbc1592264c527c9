find_package(CLI11 REQUIRED)

# Objects, and not an archive, so that system.cpp's definitions are found before the library's.
add_library(simulator OBJECT books.cpp chatter.cpp cluster.cpp conversation.cpp data_site.cpp
  errands.cpp faults.cpp fleet.cpp head.cpp job.cpp job_disk.cpp lattice.cpp leftovers.cpp main.cpp
  market.cpp meeting.cpp network.cpp node.cpp plan.cpp
  program.cpp reading.cpp referee.cpp scenario.cpp shards.cpp system.cpp tenants.cpp threads.cpp trace.cpp
  tracker.cpp transfers.cpp unruly.cpp worker.cpp world.cpp)
troupe_unite(simulator)
target_include_directories(simulator PUBLIC ..)
target_link_libraries(simulator PUBLIC troupe_internals PRIVATE CLI11::CLI11)
target_compile_options(simulator PRIVATE -O1 -Wno-missing-field-initializers)
target_precompile_headers(simulator PRIVATE <sim/network.hpp> <troupe/troupe.hpp>)
set_source_files_properties(main.cpp trace.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
target_link_options(simulator INTERFACE
  LINKER:--wrap=_ZNSt6chrono3_V212steady_clock3nowEv,--wrap=getrandom,--wrap=pthread_mutex_trylock
  LINKER:--wrap=_ZN6troupe6worker16prepare_to_watchEv,--wrap=_ZN6troupe6worker16habit_of_processEv
  LINKER:-z,now)

add_executable(simulate)
target_link_libraries(simulate PRIVATE simulator)

if(NOT TROUPE_SANITIZE)
  include(planted_bugs.cmake)
endif()
