# Never run. The tests make up samples at these addresses, counted from 0x1000.
    .macro function name, offset
    .org \offset, 0xcc
    .globl \name
    .type \name, @function
\name:
    .endm

    .text
function _start, 0x00
    .cfi_startproc
    .cfi_undefined rip
    call outer
    hlt
    .cfi_endproc
    .size _start, . - _start

function outer, 0x10
    .cfi_startproc
    push %rbx
    .cfi_adjust_cfa_offset 8
    call inner
    pop %rbx
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .size outer, . - outer

function inner, 0x20
    .cfi_startproc
    ret
    .cfi_endproc
    .size inner, . - inner

# As in glibc's clone, both threads come out of the system call here, and there is no CFI.
function cloned, 0x30
    test %rax, %rax
    jz 1f
    ret
1:  pop %rax
    call *%rax
    hlt
    .size cloned, . - cloned

# Its instructions say nothing of its frame.
function opaque, 0x40
    mov %rdi, %rsp
    nop
    jmp *%rax
    .size opaque, . - opaque
