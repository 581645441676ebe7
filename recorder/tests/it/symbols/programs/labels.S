// Symbols as hand-written assembly has them.
    .text
    .globl sizeless, __internal_name, known_name, weak_name, encloses

sizeless:
    nop
    nop
    ret

    .type __internal_name, @function
    .type known_name, @function
    .type weak_name, @function
    .type a, @function
    .weak weak_name
a:
weak_name:
known_name:
__internal_name:
    nop
mere_label:
    nop
    ret
    .size __internal_name, 3
    .size known_name, 3
    .size weak_name, 3
    .size a, 3
    int3

    .type encloses, @function
    .type enclosed, @function
encloses:
    nop
enclosed:
    nop
    .size enclosed, 1
    ret
    .size encloses, 3

    .section .note.GNU-stack, "", @progbits
