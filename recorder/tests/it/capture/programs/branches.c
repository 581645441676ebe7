// Comes to the same work by two ways in turn, through a large frame that is full of pointers to code.
#include "spin.h"

APART static void large(void) {
    void (*array[2000])(double);
    for (int i = 0; i < 2000; i++) array[i] = spin;
    __asm__ volatile("" : : "r"(array) : "memory");
    spin(3);
}

APART static void left(void) { large(); }

APART static void right(void) { large(); }

int main(void) {
    for (int round = 0; round < 60; round++) {
        left();
        right();
    }
    return 0;
}
