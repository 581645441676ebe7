// Takes naps that are too short to be polled for a second, and then computes for a second.
#include "spin.h"

int main(void) {
    double start = milliseconds(CLOCK_MONOTONIC);
    while (milliseconds(CLOCK_MONOTONIC) < start + 1000) usleep(20);
    while (milliseconds(CLOCK_MONOTONIC) < start + 2000) spin(1);
    return 0;
}
