// Prints its id, then works in `early` and in `late` for the milliseconds given.
#include "spin.h"

#ifndef EARLY
#define EARLY early
#endif

APART static void EARLY(int length) { spin(length); }

APART static void late(int length) { spin(length); }

int main(int argc, char **argv) {
    printf("%d\n", getpid());
    fflush(stdout);
    EARLY(atoi(argv[1]));
    late(argc > 2 ? atoi(argv[2]) : 0);
    return 0;
}
