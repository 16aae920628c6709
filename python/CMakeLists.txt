find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

include_directories(SYSTEM ${gputape_python_include})
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS core.cpp work.cpp)
# nanobind's own sources are not ours to warn about. Its library's name depends on the ABI.
get_target_property(nanobind_library _core LINK_LIBRARIES)
target_compile_options(${nanobind_library} PRIVATE -w)
target_link_libraries(_core PRIVATE gputape_api)
# Nothing but the module's entry is exported, so no other library's fmt or JSON can be mixed in.
target_link_options(_core PRIVATE LINKER:--gc-sections LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION gputape)
else()
  # build/NAME/python is then importable, and follows edits to the Python files.
  set(package ${PROJECT_BINARY_DIR}/python/gputape)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS gputape/*)
  list(FILTER modules EXCLUDE REGEX __pycache__)
  foreach(module IN LISTS modules)
    cmake_path(GET module FILENAME name)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
