// Puts a marker wherever a program can put text into its profile. Each is SECRET and a word for the place.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <ctime>
#include <thread>

template <class Work> __attribute__((noinline)) void for_a_while(Work work) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) work();
}

// A loop that counts its argument down.
#ifdef __aarch64__
static const unsigned LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const unsigned char LOOP[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

static void run_generated_code() {
    const char *names[] = {"JS:*render /home/SECRETscript/my SECRETspaced/app.js:1:2", "RegExp:^SECRETpattern$"};
    char *page = (char *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[40];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    for (int i = 0; i < 2; i++) {
        memcpy(page + 64 * i, LOOP, sizeof LOOP);
        fprintf(map, "%lx %zx %s\n", (unsigned long)page + 64 * i, sizeof LOOP, names[i]);
    }
    fclose(map);
    __builtin___clear_cache(page, page + 4096);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    for (int i = 0; i < 2; i++) for_a_while([=] { ((void (*)(long))(page + 64 * i))(1000000); });
}

int main() {
    pid_t parent = getpid();
    if (fork() == 0) {
        // It outlives the recording, which therefore names it.
        prctl(PR_SET_NAME, "SECRETorphan");
        close(1), close(2);
        while (getppid() == parent) usleep(100000);
        return sleep(5);
    }
    prctl(PR_SET_NAME, "SECRETtitle");
    std::thread([] {
        pthread_setname_np(pthread_self(), "/SECRETthread/1");
        for_a_while([] { for (volatile int i = 0; i < 100000; i = i + 1); });
    }).join();
    run_generated_code();
}
