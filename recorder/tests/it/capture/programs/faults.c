// Takes 300 page faults in one function, slowly enough for each to be a sample.
#include "spin.h"
#include <sys/mman.h>

APART static void touch(char *page) { *page = 1; }

int main(void) {
    spin(100);
    for (int i = 0; i < 300; i++) {
        touch(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        spin(2);
    }
    return 0;
}
