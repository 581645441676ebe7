// Works below an array whose pages were never touched, and in a thread below a frame larger than a copy.
#include "spin.h"

APART static void untouched(void) {
    char array[32 << 10];
    __asm__ volatile("" : : "r"(array) : "memory");
    spin(400);
}

APART static void *oversized(void *unused) {
    char array[200 << 10];
    memset(array, 1, sizeof array);
    __asm__ volatile("" : : "r"(array) : "memory");
    spin(400);
    return NULL;
}

int main(void) {
    untouched();
    pthread_t thread;
    pthread_create(&thread, NULL, oversized, NULL);
    return pthread_join(thread, NULL);
}
