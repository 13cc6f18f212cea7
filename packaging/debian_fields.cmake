# Run by cpack: the control fields that depend on who makes the package, and when.
cmake_policy(VERSION 3.25)

if(CPACK_P11EMU_LACKING_NOTICES)
  message(FATAL_ERROR "The package must carry these notices, which this machine lacks: "
                      "${CPACK_P11EMU_LACKING_NOTICES}. Install their packages and configure again.")
endif()

if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
else()
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Local build <root@localhost>")
endif()

execute_process(
  COMMAND dpkg-query --show "--showformat=\${source:Package} (= \${source:Version});"
          ${CPACK_P11EMU_INCORPORATED}
  OUTPUT_VARIABLE sources COMMAND_ERROR_IS_FATAL ANY)
list(FILTER sources INCLUDE REGEX .)
list(SORT sources)
list(REMOVE_DUPLICATES sources)
list(JOIN sources ", " sources)
# CPack has no variable for this field, so it follows another.
string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS "\nBuilt-Using: ${sources}")
