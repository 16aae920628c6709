set(GPUTAPE_SANITIZE "" CACHE STRING "What to build with, as after -fsanitize=")
option(GPUTAPE_LIBFUZZER "Link the targets in fuzz/ with libFuzzer; needs Clang" OFF)

if(GPUTAPE_SANITIZE)
  add_compile_options(-fsanitize=${GPUTAPE_SANITIZE} -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GPUTAPE_SANITIZE})
  # A sanitizer must stand between the program and the C++ runtime.
  set(GPUTAPE_HAS_STATIC_LIBSTDCXX OFF)
endif()
if(GPUTAPE_SANITIZE MATCHES address)
  # With vm.mmap_rnd_bits=32, a movable program can land where older runtimes put their heap.
  string(APPEND CMAKE_EXE_LINKER_FLAGS " -no-pie")
endif()
if(GPUTAPE_SANITIZE MATCHES undefined)
  # In the libraries' headers these cost much time, and ASan catches a stray pointer there too.
  file(CONFIGURE OUTPUT unchecked.txt
    CONTENT "[alignment|null|vptr|pointer-overflow]\nsrc:/usr/*\nsrc:*/_deps/*\n")
  add_compile_options(-fsanitize-ignorelist=${PROJECT_BINARY_DIR}/unchecked.txt)
endif()
if(GPUTAPE_LIBFUZZER)
  # Paths through the libraries' headers would only distract the fuzzer, and slow it down.
  file(CONFIGURE OUTPUT uncovered.txt CONTENT "src:/usr/*\nsrc:*/_deps/*\n")
  add_compile_options(-O1 -fsanitize=fuzzer-no-link -fno-sanitize=alignment,null,object-size,vptr
    -fsanitize-coverage-ignorelist=${PROJECT_BINARY_DIR}/uncovered.txt)
endif()
if(GPUTAPE_SANITIZE)
  # It has none of our code, so that scripts/sanitized takes no fault of ours for the machine's.
  file(CONFIGURE OUTPUT probe.cpp CONTENT "int main() {}\n")
  add_executable(sanitizer-probe ${PROJECT_BINARY_DIR}/probe.cpp)
endif()
