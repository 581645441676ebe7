// Keeps 200 threads going, each of which works a little, starts its successor and ends.
#include "spin.h"
#include <sys/prctl.h>

static void start(void);

APART static void *worker(void *unused) {
    usleep(rand() % 3000000);
    spin(2);
    start();
    return NULL;
}

static void start(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker, NULL)) exit(1);
    pthread_detach(thread);
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 0; i < 200; i++) start();
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    return 7;
}
