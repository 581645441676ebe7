// The benchmark's program: 200 threads that wander through 4,000 functions for the CPU seconds given
// as its argument. One of them does so at the bottom of a stack 5,000 frames deep.

#include <array>
#include <stdlib.h>
#include <thread>
#include <time.h>
#include <utility>
#include <vector>

constexpr int LEVELS = 20, WIDTH = 200, THREADS = 200, DEEPEST = 5000;

using Step = void (*)(unsigned);
static std::array<Step, LEVELS * WIDTH> steps;
static thread_local volatile unsigned sink;
static double seconds_each;

// Mostly one callee and sometimes another, which gives hot paths with a long tail, as real programs have.
template <int N> void step(unsigned choices) {
    for (int i = 0; i < 100; i++) sink = sink * 3 + N;
    constexpr int next = (N / WIDTH + 1) * WIDTH;
    choices = choices * 1664525 + 1013904223;
    if (next < LEVELS * WIDTH) steps[next + (N * 7 + (choices >> 29 ? 0 : 1 + (choices >> 20) % 3)) % WIDTH](choices);
    sink = N;
}

template <int... N> static void list_steps(std::integer_sequence<int, N...>) {
    steps = {step<N>...};
}

__attribute__((noinline)) static void wander() {
    timespec used{};
    for (unsigned choices = 0; used.tv_sec + used.tv_nsec / 1e9 < seconds_each;) {
        for (int i = 0; i < 100; i++) steps[i % 4](choices += 2654435761);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

__attribute__((noinline)) static void descend(int depth) {
    depth < DEEPEST ? descend(depth + 1) : wander();
    sink = 0;
}

int main(int, char **arguments) {
    seconds_each = atof(arguments[1]) / THREADS;
    list_steps(std::make_integer_sequence<int, LEVELS * WIDTH>());
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++) threads.emplace_back(descend, i == 0 ? 0 : DEEPEST);
    for (std::thread &thread : threads) thread.join();
}
