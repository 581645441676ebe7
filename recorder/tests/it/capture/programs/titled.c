// Fills 64 MB and writes 3 MB. Its child writes 5 MB under a title. Prints the time of day of its last phase.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MB 1000000
static char block[MB];
char *volatile kept;

__attribute__((noinline)) static void compute(double seconds) {
    for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}

static void write_megabytes(int count) {
    for (int file = open("/dev/null", O_WRONLY); count > 0; count--)
        if (write(file, block, MB) != MB) exit(1);
}

static void print_time(const char *after) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    printf("%ld.%06ld%s", now.tv_sec, now.tv_nsec / 1000, after);
}

__attribute__((noinline)) void before(void) { compute(0.2), kept[0]++; }
__attribute__((noinline)) void during(void) { compute(0.1), kept[0]++; }

int main(int count, char **arguments) {
    compute(0.05);
    if (fork() == 0) {
        memset(arguments[0], 0, arguments[count - 1] + strlen(arguments[count - 1]) - arguments[0]);
        strcpy(arguments[0], "shop: worker");
        write_megabytes(5);
        compute(0.6);
        return 0;
    }
    wait(NULL);
    kept = memset(malloc(64 * MB), 1, 64 * MB);
    write_megabytes(3);
    before();
    print_time(" ");
    during();
    print_time("\n");
    compute(0.6);
}
