// A busy thread naps often, and is once held up by a lock that a sleepy thread has. Prints how long, in ms.
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_held;

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

APART void *hold(void *unused) {
    pthread_mutex_lock(&lock);
    is_held = 1;
    // Long enough for the recorder to write the wait in pieces.
    usleep(2500000);
    pthread_mutex_unlock(&lock);
    return unused;
}

APART void nap(void) { usleep(1000); }

APART void append(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

int main(void) {
    for (int round = 1; round <= 100; round++) {
        while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < 2 * round) {}
        nap();
    }
    pthread_t holder;
    pthread_create(&holder, NULL, hold, NULL);
    while (!is_held) {}
    double before = milliseconds(CLOCK_MONOTONIC);
    append();
    printf("%f\n", milliseconds(CLOCK_MONOTONIC) - before);
    return 0;
}
