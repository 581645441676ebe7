// relay ROUNDS: two threads hand a turn back and forth, with a little work in each.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static sem_t turns[2];
static long rounds;

static void *run(void *side) {
    for (long round = 0; round < rounds; round++) {
        sem_wait(&turns[(long)side]);
        for (volatile int step = 0; step < 20000; step++) {}
        sem_post(&turns[1 - (long)side]);
    }
    return NULL;
}

int main(int count, char **arguments) {
    rounds = atol(arguments[1]);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t other;
    pthread_create(&other, NULL, run, (void *)1);
    run((void *)0);
    pthread_join(other, NULL);
}
