cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.1.0 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
option(TROUPE_WERROR "Treat warnings in the library and apps as errors" OFF)
set(TROUPE_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(libruntime/cmake/dependencies.cmake)

# -g1 is enough for file and line in a crashed task's stack, and costs little build time.
add_compile_options(-Wall -Wextra -g1)
# A project that fetches Troupe and names no kind of build would get an unoptimised runtime.
add_compile_options($<$<CONFIG:>:-O2>)

if(TROUPE_SANITIZE)
  add_compile_options(-fsanitize=${TROUPE_SANITIZE} -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TROUPE_SANITIZE})
endif()

function(troupe_strict target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  if(TROUPE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

add_subdirectory(libruntime)

if(NOT PROJECT_IS_TOP_LEVEL)
  # Another project builds the target troupe_program only if it asks for it.
  add_subdirectory(apps EXCLUDE_FROM_ALL)
else()
  add_subdirectory(apps)
  include(libruntime/cmake/package.cmake)
  include(CTest)
  if(BUILD_TESTING)
    add_subdirectory(test)
  endif()
endif()
