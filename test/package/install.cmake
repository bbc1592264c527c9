# Installs the build, then builds the README's example against it, outside the checkout.
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)

function(give_up text)
  file(REMOVE_RECURSE ${scratch})
  message(FATAL_ERROR "${text}")
endfunction()

# Runs a command, whose output must match `pattern`.
function(expect outcome pattern)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=TROUPE_CLUSTER --unset=TROUPE_HEAD ${ARGN}
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  set(actual failure)
  if(status EQUAL 0)
    set(actual success)
  endif()
  if(NOT actual STREQUAL outcome OR NOT output MATCHES "${pattern}")
    give_up("${ARGN}\nended with ${status}; wanted ${outcome} and '${pattern}' in:\n${output}")
  endif()
endfunction()

function(readme_block language result)
  file(READ ${SOURCES}/README.md readme)
  if(NOT readme MATCHES "```${language}\n([^`]*)```")
    give_up("the README has no ${language} block")
  endif()
  set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
endfunction()

readme_block(cpp example)
readme_block(cmake project)
file(READ ${SOURCES}/apps/examples/hello.cpp hello)
if(NOT example STREQUAL hello)
  give_up("the README's example differs from apps/examples/hello.cpp")
endif()
file(WRITE ${scratch}/project/hello.cpp "${example}")
file(WRITE ${scratch}/project/CMakeLists.txt "${project}" [[
if(NOT WRAP)
  set_target_properties(troupe::troupe PROPERTIES INTERFACE_LINK_OPTIONS "")
endif()
]])

expect(success "" ${CMAKE_COMMAND} --install ${BUILD} --prefix ${scratch}/prefix)
expect(success "^troupe [0-9]" ${scratch}/prefix/bin/troupe --version)
expect(failure "^$" grep -rIlE "caf/|${SOURCES}/" ${scratch}/prefix)

set(configure ${CMAKE_COMMAND} -S ${scratch}/project -B ${scratch}/build
              -DCMAKE_PREFIX_PATH=${scratch}/prefix -DCMAKE_CXX_COMPILER=${COMPILER})
expect(success "" ${configure} -DWRAP=ON)
expect(success "" ${CMAKE_COMMAND} --build ${scratch}/build)
expect(success "^338350\n$" ${scratch}/build/hello)

# Without CMake.
set(ENV{PKG_CONFIG_PATH} ${scratch}/prefix/lib/pkgconfig)
expect(success "" sh -c "\"$0\" -std=c++20 \"$1.cpp\" -o \"$1\" $(pkg-config --cflags --libs troupe)"
       ${COMPILER} ${scratch}/project/hello)
expect(success "^338350\n$" ${scratch}/project/hello)

# As a part of the user's project, whose own targets may have the examples' names.
string(REPLACE "find_package(troupe REQUIRED)" "add_subdirectory(\"${SOURCES}\" troupe)" whole "${project}")
file(WRITE ${scratch}/whole/CMakeLists.txt "${whole}")
file(WRITE ${scratch}/whole/hello.cpp "${example}")
expect(success "" ${CMAKE_COMMAND} -S ${scratch}/whole -B ${scratch}/whole/build
       -DCMAKE_CXX_COMPILER=${COMPILER})

# The same program, linked without the flag, is told what it lacks.
expect(success "" ${configure} -DWRAP=OFF)
expect(success "" ${CMAKE_COMMAND} --build ${scratch}/build)
expect(failure "linked with -Wl,--wrap=main" ${scratch}/build/hello)

file(REMOVE_RECURSE ${scratch})
