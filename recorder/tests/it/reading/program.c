#include <pthread.h>
#include <time.h>
#include <unistd.h>

#ifndef PARSE_MS
#define PARSE_MS 200
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void spin(long milliseconds) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  long end = now.tv_sec * 1000 + now.tv_nsec / 1000000 + milliseconds;
  while (now.tv_sec * 1000 + now.tv_nsec / 1000000 < end) {
    for (int i = 0; i < 400000; i++) sink += i; /* the hot line */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  }
}

__attribute__((noinline)) void parse(void) {
  spin(PARSE_MS); /* the call in parse */
}

__attribute__((noinline)) void render(void) { spin(100); }

__attribute__((noipa)) void walk(int depth) {
  if (depth > 0) walk(depth - 1);
  else render();
  sink++;
}

__attribute__((noinline)) void nap(void) { usleep(300000); }

__attribute__((noinline)) void *helper(void *unused) {
  extern int pthread_setname_np(pthread_t, const char *);
  pthread_setname_np(pthread_self(), "sidekick");
  render();
  return unused;
}

int main(void) {
  pthread_t thread;
  parse();
  walk(20);
  nap();
  pthread_create(&thread, 0, helper, 0);
  return pthread_join(thread, 0);
}
