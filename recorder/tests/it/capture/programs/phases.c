// Prints its id, then works in `early` and in `late` for the milliseconds given.
#include "spin.h"

#ifndef EARLY
#define EARLY early
#endif

#ifndef FRAME_BYTES
#define FRAME_BYTES 1
#endif

APART static void EARLY(int length) { spin(length); }

APART static void late(int length) { spin(length); }

int main(int argc, char **argv) {
    volatile char frame[FRAME_BYTES];
    for (int at = 0; at < FRAME_BYTES; at++) frame[at] = 0;
    printf("%d\n", getpid());
    fflush(stdout);
    EARLY(atoi(argv[1]));
    late(argc > 2 ? atoi(argv[2]) : 0);
    return 0;
}
