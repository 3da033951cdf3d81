/* A few functions with a table such as Go's linker writes, in the format of Go 1.RELEASE. */
#if RELEASE == 16
#define ADDRESS(label) .quad label
#define OFFSET(label) .quad label - functions
#define DATA(label) .balign 8; .quad 0, 0, 0, label
#else
#define ADDRESS(label) .long label - _start
#define OFFSET(label) .long label - functions
#define DATA(label) .long -1, -1, -1, label - tree
#endif

    .text
    .balign 256
    .globl _start
_start:
newstack: /* with a frame, an inlined call and a preemption */
    push %rbp
    mov %rsp, %rbp
    call preempt
    pop %rbp
    ret
preempt: /* calls C */
    mov %rsp, %rdx
    mov 56(%rsi), %rsp
    and $-16, %rsp
    mov %rdi, 8(%rsp)
    mov %rdi, (%rsp)
    call *%rax
    mov %rsi, %rsp
    ret
calls_c:
    mov 56(%rsi), %rsp
    mov %rdi, (%rsp)
    call *%rax
    mov %rsi, %rsp
    ret
end:

.macro function name, sizes
\name\()_fields:
    ADDRESS(\name)
    .long \name\()_name - names, 0, 0, \sizes - values, in_file - values, lines - values, 3, 0
#if RELEASE == 20
    .long 1
#endif
    .byte 0, 2, 0, 4
    .long 0, 0, inlined - values
    DATA(tree)
    .balign 8
.endm

    .section .gopclntab, "a"
    .balign 8
header:
    .long MAGIC
    .byte 0, 0, 1, 8
    .quad 3, 1
#if RELEASE != 16
    .quad 0
#endif
    .quad names - header, units - header, files - header, values - header, functions - header
names:
newstack_name: .asciz "runtime.newstack"
preempt_name: .asciz "runtime.gopreempt_m"
calls_c_name: .asciz "runtime.asmcgocall"
units: .long 0
files: .asciz "main.go"
values: .byte 0
framed: .byte 2, 1, 16, 9, 15, 1, 0
frameless: .byte 2, calls_c - preempt, 0
brief: .byte 2, end - calls_c, 0
in_file: .byte 2, 100, 0
lines: .byte 20, 4, 6, 96, 0
inlined: .byte 0, 4, 2, 5, 1, 91, 0
    .balign 8
functions:
    ADDRESS(newstack); OFFSET(newstack_fields)
    ADDRESS(preempt); OFFSET(preempt_fields)
    ADDRESS(calls_c); OFFSET(calls_c_fields)
    ADDRESS(end)
    .balign 8
    function newstack, framed
    function preempt, frameless
    function calls_c, brief
tree:
#if RELEASE == 20
    .long 0, preempt_name - names, 1, 0
#else
    .long 0, 0, 0, preempt_name - names, 1
#endif

    .section .noptrdata, "aw"
    .quad header, names
    .fill 18, 8
    .quad _start, end, _start
    .fill 15, 8
    .quad tree, 0, tree

    .section .go.buildinfo, "aw"
    .ascii "\xff Go buildinf:\x08\x02"
    .fill 16
    .ascii "\x06go1.20"

    .section .note.GNU-stack, ""
