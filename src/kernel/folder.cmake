file(GLOB library CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_LIST_DIR}/library/*.txt")
te_embed(te_kernel te_shared_library ${library})
