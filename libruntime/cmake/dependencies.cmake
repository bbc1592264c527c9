# What the library links with. Installed too, as a static library's users need the same.
find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(cereal REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)

# These ship no CMake package, or one that needs more than is used here. libbacktrace comes with
# GCC, in the compiler's own folders.
function(troupe_find_library name)
  if(NOT TARGET troupe::${name})
    find_library(TROUPE_${name}_LIBRARY ${name} HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
    add_library(troupe::${name} UNKNOWN IMPORTED)
    set_target_properties(troupe::${name} PROPERTIES IMPORTED_LOCATION ${TROUPE_${name}_LIBRARY})
  endif()
endfunction()

troupe_find_library(caf_core)
troupe_find_library(caf_io)
troupe_find_library(xxhash)
troupe_find_library(backtrace)
