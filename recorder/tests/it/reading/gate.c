// gate WORK NAP [abort]: milliseconds of CPU time in work, and of each of ten sleeps in query.
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noipa)) void work(long milliseconds) {
  for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
    for (int i = 0; i < 400000; i++) sink += i;
}

__attribute__((noipa)) void query(long milliseconds) {
  usleep(1000 * milliseconds);
  sink++;
}

int main(int count, char **arguments) {
  work(atol(arguments[1]));
  if (count > 3) abort();
  for (int i = 0; i < 10; i++) query(atol(arguments[2]));
}
