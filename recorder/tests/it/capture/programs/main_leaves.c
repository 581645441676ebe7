// The main thread ends first. The other then works, and at last becomes the program in its arguments.
#include "spin.h"

APART static void *survivor(void *command) {
    spin(300);
    execv(*(char **)command, command);
    exit(1);
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, survivor, argv + 1);
    pthread_exit(NULL);
}
