// A thread that shares one CPU with two busy loops. In rounds, it computes, makes system calls and sleeps.
// Prints its process id. Given an argument, it then goes on for ever. Otherwise it prints, in milliseconds, how
// long the thread lived, how long it ran, and how long it waited for a CPU in `compute`.
#include "spin.h"
#include <fcntl.h>
#include <sched.h>

static int rounds = 12;

static double off_cpu(void) { return milliseconds(CLOCK_MONOTONIC) - milliseconds(CLOCK_THREAD_CPUTIME_ID); }

APART static void compute(void) { spin(30); }

APART static void call_kernel(void) {
    static char buffer[1 << 16];
    int zeros = open("/dev/zero", O_RDONLY);
    FOR_CPU_TIME(10) for (int i = 0; i < 50; i++) if (read(zeros, buffer, sizeof buffer) < 0) abort();
    close(zeros);
}

APART static void doze(void) { usleep(40000); }

static void *hog(void *unused) {
    pthread_setname_np(pthread_self(), "hog");
    for (;;) spin(1000);
}

static void *work(void *born) {
    pthread_setname_np(pthread_self(), "worker");
    double in_compute = 0;
    for (int round = 0; round != rounds; round++) {
        in_compute -= off_cpu();
        compute();
        in_compute += off_cpu();
        call_kernel();
        doze();
    }
    printf("%f %f %f\n", milliseconds(CLOCK_MONOTONIC) - *(double *)born,
           milliseconds(CLOCK_THREAD_CPUTIME_ID), in_compute);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc > 1) rounds = -1;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    alarm(120);
    pthread_t thread;
    for (int i = 0; i < 2; i++) pthread_create(&thread, NULL, hog, NULL);
    double born = milliseconds(CLOCK_MONOTONIC);
    pthread_create(&thread, NULL, work, &born);
    printf("%d\n", getpid());
    fflush(stdout);
    pthread_join(thread, NULL);
    return 0;
}
