// Keeps refilling 32 KB of its stack with random bytes.
#include "spin.h"

APART static void refill(unsigned long *words, int count) {
    static unsigned long state = 88172645463325252;
    for (int i = 0; i < count; i++) {
        state ^= state << 13, state ^= state >> 7, state ^= state << 17;
        words[i] = state;
    }
}

int main(void) {
    unsigned long words[4096];
    FOR_CPU_TIME(1000) for (int i = 0; i < 100; i++) refill(words, 4096);
    return 0;
}
