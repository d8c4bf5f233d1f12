# The user of a static library links what it needs, and should not have to find that again. Include this from the
# folder that found the dependencies: imported targets are seen nowhere else.

# Appends to `dependencies` the flags and files that `items` stand for, leaving out the project's own objects.
function(flatten items)
  foreach(item IN LISTS items)
    if(TARGET ${item})
      get_target_property(location ${item} IMPORTED_LOCATION)
      get_target_property(inner ${item} INTERFACE_LINK_LIBRARIES)
      flatten("${location};${inner}")
    elseif(item AND NOT item MATCHES "^(\\$<|::@)")
      if(NOT item MATCHES "^[-/]")
        set(item "-l${item}")
      endif()
      list(APPEND dependencies "${item}")
    endif()
  endforeach()
  return(PROPAGATE dependencies)
endfunction()

set(dependencies "")
get_target_property(items tensorexpr LINK_LIBRARIES)
flatten("${items}")
set_target_properties(tensorexpr PROPERTIES INTERFACE_LINK_LIBRARIES "${dependencies}")
