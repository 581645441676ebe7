// Many kinds of frame in few instructions: variable, realigned, huge, recursive, and under signals.
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 3
#endif
#define KEEP __attribute__((noinline))
static volatile long sink;

KEEP static void touch(char *bytes, int size) { memset(bytes, size, size); sink += bytes[size / 2]; }
KEEP static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) ^ fibonacci(n - 2) * 3; }
KEEP static void variable(int size) { char bytes[size]; touch(bytes, size); touch(alloca(size), size); }
KEEP static void realigned(int size) { _Alignas(128) char fixed[128]; char bytes[size]; touch(fixed, 128); touch(bytes, size); }
KEEP static void huge(void) { char bytes[21000]; touch(bytes, 64); }
KEEP static void tail_calls(int size) { sink++; variable(size); }
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

KEEP static void by_table(int kind) {
    char bytes[40];
    switch (kind) {
    case 0: touch(bytes, 8); break;
    case 1: sink += fibonacci(4); break;
    case 2: huge(); break;
    case 3: return;
    case 4: realigned(20); break;
    default: tail_calls(kind);
    }
    sink++;
}

static void on_signal(int number) { variable(number); sink++; }

#ifdef __aarch64__
// A loop of exclusive loads and stores never ends when it is single-stepped.
unsigned char __aarch64_have_lse_atomics = 1;

// The emulator's own trampoline lies in no file, so bring one, without CFI like the kernel's.
void restore(void);
__asm__(".type restore, %function\nnop\nrestore: mov x8, #139\nsvc #0\n.size restore, 8");
static void handle(int number) {
    struct { void (*handler)(int); unsigned long flags; void (*restorer)(void); unsigned long mask; } action = {on_signal, 0x04000000, restore, 0};
    syscall(SYS_rt_sigaction, number, &action, NULL, 8);
}
#else
static void handle(int number) { signal(number, on_signal); }
#endif

int main(int argc, char **argv) {
    int numbers[64];
    char text[80];
    struct timespec now;
    handle(SIGUSR1);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 64; i++) numbers[i] = i * 37 % 64;
        qsort(numbers, 64, sizeof *numbers, compare);
        snprintf(text, sizeof text, "%g %d %s", 1.5 * round, fibonacci(10), argv[argc - 1]);
        for (int kind = 0; kind < 7; kind++) by_table(kind);
        free(strdup(text));
        clock_gettime(CLOCK_MONOTONIC, &now);
        kill(getpid(), SIGUSR1);
    }
    return 0;
}
