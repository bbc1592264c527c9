# The Debian package, which `cpack` makes in the build folder.
install(FILES ${PROJECT_SOURCE_DIR}/config/systemd/troupe@.service DESTINATION lib/systemd/system)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Troupe project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "C++ runtime for tasks and actors across cores and machines")
set(CPACK_PACKAGE_DESCRIPTION "The library, its headers, the troupe program and a systemd unit.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The library is static, so its users link with all that it does.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++, passwd, libboost1.81-dev, libcaf-dev, libcereal-dev, \
libfmt-dev, libsqlite3-dev, libssl-dev, libxxhash-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, make, openssh-client, pkgconf")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/postinst)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
