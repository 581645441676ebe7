// Work measured in CPU time, so that it takes as many samples on a busy machine as on an idle one.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa, unused))

static inline double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#define FOR_CPU_TIME(length)                                             \
    for (double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + (length); \
         milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)

APART static void spin(double length) {
    FOR_CPU_TIME(length) for (unsigned long x = 1, rounds = 100000; rounds; rounds--) {
        x = x * x + rounds;
        __asm__ volatile("" : "+r"(x));
    }
}
