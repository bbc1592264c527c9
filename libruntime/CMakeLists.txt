find_package(nlohmann_json REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(troupe STATIC ${sources})
add_library(troupe::troupe ALIAS troupe)
troupe_strict(troupe)

# The files of one large class compile as one, and so do the rest of some folders. That takes a
# quarter of the time, and lets their functions inline each other. In the other folders, a program
# links only the files that it uses, or the simulator replaces some.
option(TROUPE_UNITY "Compile related files as one" ON)
set_target_properties(troupe PROPERTIES UNITY_BUILD ${TROUPE_UNITY} UNITY_BUILD_MODE GROUP)
set(classes "executor|element_reader|group")
set(folders "config|protocol|lineage|scheduler|supervision|slots|head|durable|coordination|data|history|dashboard")
foreach(source IN LISTS sources)
  if(source MATCHES "(_actor|/exchange).cpp$")
    continue()
  elseif(source MATCHES "/src/worker/(client|uplink|step_recorder|held_steps|submit_window|resumable_main)")
    set(group client)
  elseif(source MATCHES "/src/worker/(commit_builder|actor_state|state_keeper)")
    set(group executor)
  elseif(source MATCHES "/src/[a-z]+/(${classes})(_[a-z]+)?.cpp$")
    set(group ${CMAKE_MATCH_1})
  elseif(source MATCHES "/src/(${folders})/[a-z_/]+.cpp$")
    set(group ${CMAKE_MATCH_1})
  else()
    continue()
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  set_property(TARGET troupe APPEND PROPERTY TROUPE_PARTS_OF_${group} ${source})
endforeach()

target_compile_features(troupe PUBLIC cxx_std_20)
target_include_directories(troupe
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(troupe
  PUBLIC Boost::headers cereal::cereal Threads::Threads
  PRIVATE troupe::caf_io troupe::caf_core troupe::xxhash troupe::backtrace fmt::fmt
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> OpenSSL::SSL SQLite::SQLite3)

# These two are compiled from their headers, under names of Troupe's own.
target_include_directories(troupe SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(troupe PRIVATE SPDLOG_FMT_EXTERNAL)
# Only nodes talk to PostgreSQL, so users' programs do not link libpq.
target_include_directories(troupe SYSTEM PRIVATE ${PostgreSQL_INCLUDE_DIRS})

# A worker runs the program's static initialisers, and then Troupe in place of main. The other two
# flags pull in both ends of the wrap, even if main comes from a library, as Boost.Test's does.
set(wrap_flags --wrap=main,--undefined=main,--undefined=__wrap_main)
target_link_options(troupe INTERFACE
  "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:LINKER:${wrap_flags}>")

# Found by path, as GCC's own include folder must not go on another compiler's search path.
cmake_path(GET TROUPE_backtrace_LIBRARY PARENT_PATH gcc_folder)
find_file(TROUPE_BACKTRACE_HEADER backtrace.h HINTS ${gcc_folder}/include REQUIRED)
set_source_files_properties(src/worker/crash_handler.cpp PROPERTIES
  COMPILE_DEFINITIONS TROUPE_BACKTRACE_HEADER="${TROUPE_BACKTRACE_HEADER}")
set_source_files_properties(src/net/tcp.cpp PROPERTIES
  COMPILE_DEFINITIONS TROUPE_VERSION="${PROJECT_VERSION}")

# The dashboard's page is part of the library.
foreach(part html css js)
  set(page ${CMAKE_CURRENT_SOURCE_DIR}/src/dashboard/page.${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} text)
  file(CONFIGURE OUTPUT made/page_${part}.inc CONTENT "R\"page(@text@)page\"\n" @ONLY)
endforeach()
target_include_directories(troupe PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/made)

# For the troupe program, the benchmark and the tests, which reach past the public headers.
add_library(troupe_internals INTERFACE)
target_include_directories(troupe_internals INTERFACE src)
target_link_libraries(troupe_internals INTERFACE troupe fmt::fmt nlohmann_json::nlohmann_json
  PostgreSQL::PostgreSQL)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/troupe)
write_basic_package_version_file(troupe-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS troupe EXPORT troupe-targets)
install(DIRECTORY include/troupe TYPE INCLUDE)
install(EXPORT troupe-targets NAMESPACE troupe:: DESTINATION ${package_folder})
install(FILES cmake/dependencies.cmake cmake/troupe-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/troupe-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/troupe.pc.in troupe.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/troupe.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
