pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_library(TE_LIBRARY_jansson NAMES libjansson.a jansson HINTS ${JANSSON_LIBRARY_DIRS} REQUIRED)
te_suite(dump dump.c profile.c LIBRARIES ${TE_LIBRARY_jansson})
target_include_directories(test_dump SYSTEM PRIVATE ${JANSSON_INCLUDE_DIRS})
