// A crash handler to preload, as Breakpad's: it tells what happened, and waits to be dumped from outside.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

static void report(int signal, siginfo_t *info, void *context) {
    FILE *file = fopen("context", "w");
    fwrite(context, 1, sizeof(ucontext_t), file);
    fclose(file);
    file = fopen("signal", "w");
    fprintf(file, "%d %d %d %ld", gettid(), signal, info->si_code, (long)info->si_addr);
    fclose(file);
    dprintf(1, "%d\n", getpid());
    for (;;) pause();
}

__attribute__((constructor)) static void install(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
    struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
}
