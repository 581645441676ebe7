// Ends in the way that its first argument names, while as many threads as the second says are idle.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

static volatile int *volatile nowhere = (int *)8;
static void (*volatile no_function)(void) = (void (*)(void))0x1000;
static pthread_barrier_t ready;
static sigjmp_buf recovery;
static const char *way;
static volatile int is_forever = 1;

static inline __attribute__((always_inline)) void poke(int value) {
    *nowhere = value; // The fault.
}

APART void store(int value) { poke(value + 1); }

APART void descend(int depth) {
    volatile char room[40];
    room[0] = depth;
    if (is_forever) descend(depth + 1);
    room[1] = room[0];
}

// Its frame leaps over a guard page.
APART void stride(int depth) {
    volatile char room[100 << 10];
    room[0] = depth;
    if (is_forever) stride(depth + 1);
    room[1] = room[0];
}

APART void crash_again(int signal) { store(signal); STAY(); }
APART void give_up(int signal) { if (signal) abort(); }
APART void recover(int signal) { siglongjmp(recovery, signal); }

APART void send_again(int signal, siginfo_t *info, void *context) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info);
}

// Runs off a block that ends at a forbidden page, some way below a stack that has room left.
APART void *overrun(void *block) {
    for (volatile char *byte = block; is_forever; byte++) *byte = 1;
    return NULL;
}

static void overrun_below_stack(void) {
    char *block = mmap(NULL, 3 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block + (1 << 16), 4096, PROT_NONE);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, block + (1 << 16) + 4096, 48 << 10);
    pthread_create(&thread, &attributes, overrun, block);
    pthread_join(thread, NULL);
}

static void handle(int signal, void (*handler)(int), int flags) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

// It fails if it is interrupted, and ends when there is input.
APART void hang(void) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
    puts("hanging");
    fflush(stdout);
    exit(epoll_wait(poller, &event, 1, -1) == 1 ? 0 : errno);
}

static int is(const char *name) { return strcmp(way, name) == 0; }

static void *abort_when_ready(void *unused) {
    while (is_forever) {}
    abort();
    return unused;
}

static void crash_in_two_threads(void) {
    pthread_t other;
    pthread_create(&other, NULL, abort_when_ready, NULL);
    usleep(2000);
    is_forever = 0;
    store(1);
}

APART void *act(void *unused) {
    char secret[] = "hunter2-hunter2-hunter2";
    __asm__ volatile("" ::"r"(secret) : "memory");
    // Until then its parent may be inside `clone`, where elfutils is lost.
    if (strstr(way, "-in-thread")) usleep(200000);
    if (is("store") || is("store-in-thread")) store(1);
    if (is("abort")) give_up(1);
    if (is("overflow") || is("overflow-in-thread")) descend(0);
    if (is("stride")) stride(0);
    if (is("jump")) no_function();
    if (is("in-handler")) handle(SIGUSR1, crash_again, 0), raise(SIGUSR1);
    if (is("on-signal-stack")) handle(SIGUSR1, crash_again, SA_ONSTACK), raise(SIGUSR1);
    if (is("jump-then-abort")) handle(SIGSEGV, give_up, SA_ONSTACK), no_function();
    if (is("overflow-then-abort")) handle(SIGSEGV, give_up, SA_ONSTACK), descend(0);
    if (is("handled") && !sigsetjmp(recovery, 1)) handle(SIGSEGV, recover, 0), store(1);
    if (is("in-child")) fork() == 0 ? store(1) : (void)wait(NULL);
    if (is("sent-again")) handle(SIGSEGV, (void *)send_again, SA_SIGINFO | SA_NODEFER), store(1);
    if (is("overrun")) overrun_below_stack();
    if (is("twice")) crash_in_two_threads();
    if (is("undumpable")) prctl(PR_SET_DUMPABLE, 0), store(1);
    if (is("terminated")) raise(SIGTERM);
    if (is("killed")) raise(SIGKILL);
    if (is("exit-139")) exit(139);
    if (is("hang")) hang();
    if (is("vfork") && vfork() == 0) pause();
    STAY();
    return unused;
}

APART void *idle(void *unused) {
    pthread_setname_np(pthread_self(), "idler");
    pthread_barrier_wait(&ready);
    while (is_forever) pause();
    return unused;
}

int main(int count, char **arguments) {
    int idlers = count > 2 ? atoi(arguments[2]) : 0;
    pthread_t thread;
    way = arguments[1];
    pthread_barrier_init(&ready, NULL, idlers + 1);
    for (int i = 0; i < idlers; i++) pthread_create(&thread, NULL, idle, NULL);
    pthread_barrier_wait(&ready);
    if (idlers) usleep(200000);
    if (strstr(way, "-in-thread")) {
        pthread_create(&thread, NULL, act, NULL);
        pthread_join(thread, NULL);
    } else {
        act(NULL);
    }
    return 0;
}
