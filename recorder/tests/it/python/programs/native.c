// Native code for Python to call, which calls back or spins for some microseconds.
#include <time.h>

void native_caller(void (*callback)(int), int count) {
    callback(count);
}

void native_leaf(int microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        for (volatile int step = 0; step < 500; step++) {}
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}
