// Computes for 30% of its time, sleeps for 50% and waits on a lock for 20%, in rounds of the milliseconds
// given. Prints the milliseconds that each part really took.
#include "spin.h"
#include <semaphore.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t take, taken, release;
static double round_length;

static void *holder(void *unused) {
    for (;;) {
        sem_wait(&take);
        pthread_mutex_lock(&lock);
        sem_post(&taken);
        sem_wait(&release);
        usleep(round_length * 200);
        pthread_mutex_unlock(&lock);
    }
}

APART static void compute(void) { spin(round_length * 0.3); }

APART static void doze(void) { usleep(round_length * 500); }

APART static void contend(void) {
    sem_wait(&taken);
    sem_post(&release);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

// The time spent blocked or waiting for a CPU after waking: all but the time on a CPU.
static double off_cpu(void (*part)(void)) {
    double start = milliseconds(CLOCK_MONOTONIC) - milliseconds(CLOCK_THREAD_CPUTIME_ID);
    part();
    return milliseconds(CLOCK_MONOTONIC) - milliseconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv) {
    round_length = atof(argv[1]);
    sem_init(&take, 0, 0), sem_init(&taken, 0, 0), sem_init(&release, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, holder, NULL);
    double dozed = 0, contended = 0;
    for (double planned = 0; planned < 2000; planned += round_length) {
        sem_post(&take);
        compute();
        dozed += off_cpu(doze);
        contended += off_cpu(contend);
    }
    printf("%f %f %f\n", milliseconds(CLOCK_THREAD_CPUTIME_ID), dozed, contended);
    return 0;
}
