// Native code for Python to call, which calls back or spins for some microseconds.
#include <pthread.h>
#include <time.h>
#include <unistd.h>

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

// A thread that runs no Python, and only takes the GIL again and again.
static int (*take)(void);
static void (*give_back)(int);
static volatile int is_stopped;
static pthread_t visitor;

static void *visit(void *nothing) {
    for (; !is_stopped; usleep(1000)) give_back(take());
    return nothing;
}

void start_visitor(int (*ensure)(void), void (*release)(int)) {
    take = ensure;
    give_back = release;
    pthread_create(&visitor, 0, visit, 0);
}

void stop_visitor(void) {
    is_stopped = 1;
    pthread_join(visitor, 0);
}
