// Crashes while a pool of threads waits, at various depths. The argument is how many threads there are in all.
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <pthread.h>

static std::mutex mutex;
static std::condition_variable work, arrival;
static int waiting;

__attribute__((noinline)) static void serve(long depth) {
    if (depth > 0) {
        serve(depth - 1);
    } else {
        std::unique_lock<std::mutex> lock(mutex);
        waiting++;
        arrival.notify_one();
        work.wait(lock, [] { return waiting < 0; });
    }
    __asm__ volatile("" ::: "memory");
}

int main(int, char **arguments) {
    int others = std::atoi(arguments[1]) - 1;
    // gdb writes each stack whole.
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (long i = 0; i < others; i++) {
        pthread_t thread;
        pthread_create(&thread, &small, [](void *depth) { return serve((long)depth), depth; }, (void *)(i % 10));
    }
    std::unique_lock<std::mutex> lock(mutex);
    arrival.wait(lock, [&] { return waiting == others; });
    std::abort();
}
