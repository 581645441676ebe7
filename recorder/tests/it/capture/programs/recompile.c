// Runs generated code under each name in its arguments in turn, always at the same address.
#include "spin.h"
#include <sys/mman.h>

static const unsigned char code[] = {
    0x55, 0x48, 0x89, 0xe5,       // push rbp; mov rbp, rsp
    0x48, 0xff, 0xcf, 0x75, 0xfb, // again: dec rdi; jnz again
    0x5d, 0xc3,                   // pop rbp; ret
};

int main(int argc, char **argv) {
    char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[40];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    printf("%d\n", getpid());
    fflush(stdout);
    for (int i = 1; i < argc; i++) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, argv[i]);
        fflush(map);
        FOR_CPU_TIME(400) {
            mprotect(page, 4096, PROT_READ | PROT_WRITE);
            memcpy(page, code, sizeof code);
            mprotect(page, 4096, PROT_READ | PROT_EXEC);
            ((void (*)(unsigned long))page)(20000000);
        }
    }
    return 0;
}
