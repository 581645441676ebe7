// Two threads serve requests, of which one in ten takes a slow path. Prints what the program itself has measured.
// It is built with tail calls, and has a function of each kind that is hard to time.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))
#define THREADS 2
#define REQUESTS 200

static volatile int sink;
static long lengths[THREADS * REQUESTS];

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

APART void compute(long microseconds) {
    long end = now(CLOCK_THREAD_CPUTIME_ID) + 1000 * microseconds;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 5000; i++) sink++;
}

APART void read_cache(void) { compute(1000), sink++; }
APART void rebuild_index(void) { compute(8000), sink++; }

APART void handle(int request) {
    read_cache();
    if (request % 10 == 0) rebuild_index();
}

APART void *serve(void *first) {
    for (int request = 0; request < REQUESTS; request++) {
        long start = now(CLOCK_MONOTONIC);
        handle(request);
        ((long *)first)[request] = now(CLOCK_MONOTONIC) - start;
    }
    return NULL;
}

// Deeper than the kernel's own probes of returns can go.
APART void descend(int depth) {
    if (depth > 1) descend(depth - 1);
    else compute(20000);
    sink++;
}

APART void by_pointer(void) { compute(3000); }
void (*volatile pointer)(void) = by_pointer;

APART void into_library(void) { usleep(4000); }

// Its loop begins with its first instruction.
APART void count_down(volatile int *left) {
    while (--*left > 0) {}
}

static jmp_buf escape;
APART void may_escape(int round) {
    if (round % 2) longjmp(escape, 1);
    sink++;
}

static inline __attribute__((always_inline)) void only_inlined(void) { sink += 3; }

static int by_length(const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); }

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, serve, lengths + i * REQUESTS);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    descend(200);
    for (volatile int round = 0; round < 6; round++) {
        volatile int left = 10;
        pointer(), into_library(), count_down(&left), only_inlined();
        if (!setjmp(escape)) may_escape(round);
    }
    long count = THREADS * REQUESTS, total = 0;
    qsort(lengths, count, sizeof(long), by_length);
    for (int i = 0; i < count; i++) total += lengths[i];
    printf("{\"count\": %ld, \"total\": %ld, \"p50\": %ld, \"p99\": %ld, \"longest\": %ld}\n", count, total,
           lengths[count / 2 - 1], lengths[count * 99 / 100 - 1], lengths[count - 1]);
}
