// Prints the offsets of src/sources/python/runtime.hpp as an interpreter's own headers give them.

#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#define PRINT(name, type, member) printf("%s %zu\n", #name, offsetof(type, member))

int main(void) {
  PRINT(runtime.main_interpreter, _PyRuntimeState, interpreters.main);
  PRINT(runtime.main_thread, _PyRuntimeState, main_thread);
  PRINT(thread.newer, PyThreadState, prev);
  PRINT(thread.older, PyThreadState, next);
  PRINT(thread.interpreter, PyThreadState, interp);
  PRINT(thread.pthread_id, PyThreadState, thread_id);
  PRINT(code.file, PyCodeObject, co_filename);
  PRINT(code.name, PyCodeObject, co_name);
  PRINT(code.names, PyCodeObject, co_names);
  PRINT(code.flags, PyCodeObject, co_flags);
  PRINT(code.first_line, PyCodeObject, co_firstlineno);
  PRINT(object.type, PyObject, ob_type);
  PRINT(object.length, PyVarObject, ob_size);
  PRINT(object.length, PyASCIIObject, length);
  PRINT(object.bytes, PyBytesObject, ob_sval);
  PRINT(object.tuple_items, PyTupleObject, ob_item);
  PRINT(object.string_state, PyASCIIObject, state);
  PRINT(object.wide_text, PyUnicodeObject, data);
  printf("object.ascii_text %zu\n", sizeof(PyASCIIObject));

#if PY_MINOR_VERSION == 9
  PRINT(code.line_table, PyCodeObject, co_lnotab);
#else
  PRINT(code.line_table, PyCodeObject, co_linetable);
#endif

#if PY_MINOR_VERSION <= 10
  PRINT(interpreter.newest_thread, PyInterpreterState, tstate_head);
  PRINT(thread.frame, PyThreadState, frame);
  PRINT(frame.caller, PyFrameObject, f_back);
  PRINT(frame.code, PyFrameObject, f_code);
  PRINT(frame.position, PyFrameObject, f_lasti);
  PRINT(code.bytecode, PyCodeObject, co_code);
#else
  PRINT(interpreter.newest_thread, PyInterpreterState, threads.head);
  PRINT(thread.kernel_id, PyThreadState, native_thread_id);
  PRINT(frame.caller, _PyInterpreterFrame, previous);
  PRINT(frame.owner, _PyInterpreterFrame, owner);
  PRINT(code.bytecode, PyCodeObject, co_code_adaptive);
  PRINT(code.first_traceable, PyCodeObject, _co_firsttraceable);
#endif

#if PY_MINOR_VERSION >= 12
  PRINT(code.serial, PyCodeObject, co_version);
#endif

#if PY_MINOR_VERSION >= 13
  PRINT(thread.frame, PyThreadState, current_frame);
  PRINT(frame.code, _PyInterpreterFrame, f_executable);
  PRINT(frame.position, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
  PRINT(thread.frame, PyThreadState, cframe);
  PRINT(thread.frame_in_cframe, _PyCFrame, current_frame);
  PRINT(frame.code, _PyInterpreterFrame, f_code);
  PRINT(frame.position, _PyInterpreterFrame, prev_instr);
#endif
}
