// The main thread works and naps: 5 ms in `tick`, 5 ms in `draw`, and 40 ms asleep, twenty times. Then a second
// thread works alone in `finish`. With `deep`, it only works, below 200 KB of stack. With `signal`, it works and
// then naps once on a signal stack.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa)) static

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#define SPIN(length) \
  for (double end = milliseconds() + length; milliseconds() < end;) \
    for (volatile int i = 0; i < 100000; i++)

APART void tick(void) { SPIN(5); }
APART void draw(void) { SPIN(5); }
APART void nap(void) { usleep(40000); }

APART void *finish(void *unused) {
  pthread_setname_np(pthread_self(), "finisher");
  SPIN(400);
  return unused;
}

APART void descend(int depth) {
  volatile char frame[1000] = {0};
  if (depth > 0) descend(depth - 1);
  else SPIN(600);
  frame[0]++;
}

APART void on_signal(int number) { usleep(400000); }

APART void nap_on_another_stack(void) {
  static char memory[1 << 17];
  sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  SPIN(600);
  raise(SIGUSR1);
}

int main(int argc, char **argv) {
  if (argc > 1) {
    strcmp(argv[1], "deep") == 0 ? descend(200) : nap_on_another_stack();
    return 0;
  }
  for (int frame = 0; frame < 20; frame++) tick(), draw(), nap();
  pthread_t thread;
  pthread_create(&thread, NULL, finish, NULL);
  return pthread_join(thread, NULL);
}
