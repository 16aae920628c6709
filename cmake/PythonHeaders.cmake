# Debian keeps Python's headers in a package that a user without root may lack.
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('include'))"
  OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS ${headers}/Python.h)
  set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  gputape_unpack(binary lib${python}-dev 0)
  if(folder)
    set(Python_INCLUDE_DIR ${folder}/usr/include/${python})
    # Its pyconfig.h includes the one for this processor from there.
    set(gputape_python_include ${folder}/usr/include)
  else()
    set_property(GLOBAL APPEND PROPERTY gputape_missing lib${python}-dev)
  endif()
endif()
