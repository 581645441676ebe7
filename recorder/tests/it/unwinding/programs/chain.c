// outer calls inner calls spin. Macros choose what the chain runs on.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>
#include <sys/time.h>

#define KEEP __attribute__((noipa)) static
#ifndef UNTOUCHED
#define UNTOUCHED 40
#endif

KEEP void spin(void) {
    for (unsigned long x = 1, rounds = 200000000; rounds; rounds--) {
        x = x * x + rounds;
        __asm__ volatile("" : "+r"(x));
    }
}

#ifdef FAR
__attribute__((section(".far")))
#endif
KEEP void inner(void) { spin(); }

KEEP void outer(void) {
    char untouched[UNTOUCHED];
    __asm__ volatile("" : : "r"(untouched) : "memory");
    inner();
}

#if defined(IN_THREAD)
KEEP void *worker(void *unused) { outer(); return unused; }

int main(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL);
}
#elif defined(ON_ALTERNATE_STACK)
static volatile sig_atomic_t done;
KEEP void on_signal(int number) { outer(); done = number; }
KEEP void wait_for_signal(void) { while (!done) {} }

int main(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    wait_for_signal();
}
#elif defined(IN_COROUTINE)
KEEP void coroutine(void) { outer(); }

int main(void) {
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    return swapcontext(&caller, &callee);
}
#else
int main(void) { outer(); }
#endif
