// Threads end on one CPU while another CPU writes records of its own. Then it becomes the program in argv.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile int is_done;

static void *end_at_once(void *unused) { return unused; }

static void *keep_renaming(void *unused) {
    while (!is_done) {
        prctl(PR_SET_NAME, "renamed");
        for (volatile int i = 0; i < 10000; i++) {}
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t renamer, brief;
    pthread_create(&renamer, 0, keep_renaming, 0);
    for (int i = 0; i < 40000; i++) {
        pthread_create(&brief, 0, end_at_once, 0);
        pthread_join(brief, 0);
    }
    is_done = 1;
    pthread_join(renamer, 0);
    return execvp(argv[1], argv + 1);
}
