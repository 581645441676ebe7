// The tests name these lines by number.
#include <time.h>

void across(void);

__attribute__((noinline)) void spin(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++) {}
}

static inline __attribute__((always_inline)) void inlined_step(void) {
    across();
    __asm__ volatile("nop");
}

__attribute__((noinline)) void outer(void) {
    inlined_step();
    __asm__ volatile("nop");
}

int main(void) {
    outer();
    return 0;
}
