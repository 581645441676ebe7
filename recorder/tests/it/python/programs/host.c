// A program with CPython inside, which it hands its arguments.
#include <Python.h>

__attribute__((noipa)) static int run_scripts(int argc, char **argv) {
    return Py_BytesMain(argc, argv);
}

int main(int argc, char **argv) {
    // Naming a type gives the program a copy of it, in place of the library's.
    return run_scripts(argc, argv) + (PyCode_Type.tp_basicsize == 0);
}
