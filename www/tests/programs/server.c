// Serves requests and marks each as a span. One in ten rebuilds an index, and once a janitor holds the log's lock.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int sink, is_held;

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

APART void compute(long nanoseconds) {
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + nanoseconds; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int step = 0; step < 2000; step++) sink++;
}

APART void read_cache(long length) { compute(length), sink++; }
APART void rebuild_index(long length) { compute(20 * length), sink++; }

APART void *rotate_logs(void *unused) {
    pthread_setname_np(pthread_self(), "janitor");
    pthread_mutex_lock(&lock);
    is_held = 1;
    usleep(200000);
    pthread_mutex_unlock(&lock);
    return sink++, unused;
}

APART void log_line(void) { pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock), sink++; }

// server REQUESTS NANOSECONDS
int main(int count, char **arguments) {
    char path[64];
    snprintf(path, sizeof path, "marker-%d.txt", getpid());
    FILE *markers = fopen(path, "w+");
    mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(markers), 0);
    for (long request = 0, length = atol(arguments[2]); request < atol(arguments[1]); request++) {
        long start = now(CLOCK_MONOTONIC);
        read_cache(length);
        if (request % 10 == 0) rebuild_index(length);
        fprintf(markers, "%ld %ld request\n", start, now(CLOCK_MONOTONIC));
    }
    pthread_t janitor;
    pthread_create(&janitor, NULL, rotate_logs, NULL);
    while (!is_held) {}
    log_line();
    compute(100000000);
    unlink(path);
}
