// The program that the page's tests record. Each part runs for a known CPU time, however busy the machine.

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <utility>

#define APART __attribute__((noinline, noclone))
#define INLINED inline __attribute__((always_inline))

static const int PRICING_MS = 250;
static thread_local volatile long sink;

static APART double cpu_ms() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#define FOR_MS(ms) for (double until = cpu_ms() + (ms); cpu_ms() < until;)
#define SPIN(ms) FOR_MS(ms) for (int i = 0; i < 100000; i++) sink = sink * 3 + i

static INLINED void add_tax() {
    SPIN(80);
}

APART void price_basket() {
    SPIN(PRICING_MS); // the hot line
    add_tax();
}

APART void checkout() {
    price_basket();
    SPIN(30);
}

APART void load_catalog() {
    SPIN(120);
}

APART void walk_shelves(int depth) {
    SPIN(20);
    if (depth > 0) walk_shelves(depth - 1);
    sink = depth;
}

static INLINED void allocate() {
    for (int i = 0; i < 5000; i++) {
        void *volatile block = malloc(2000 + i % 64);
        free(block);
    }
}

APART void print_receipts() {
    FOR_MS(100) allocate();
}

APART void print_labels() {
    FOR_MS(50) allocate();
}

static int by_price(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

APART void sort_prices() {
    static int prices[5000];
    FOR_MS(60) {
        for (int &price : prices) price = sink = (sink * 31 + 7) % 9973;
        qsort(prices, 5000, sizeof(int), by_price);
    }
}

namespace shop {
template <class Entry> struct Ledger {
    static APART void audit() { SPIN(50); }
};
}

// Its frame is larger than the smallest stack copy.
APART void count_stock() {
    volatile char shelves[4096];
    for (volatile char &shelf : shelves) shelf = 1;
    SPIN(40);
}

APART void wait_for_delivery() {
    usleep(300000);
    sink = 0;
}

void markup() asm("\"<img src=x onerror=alert(1)>'名前'&amp\"");

static void *cashier(void *) {
    pthread_setname_np(pthread_self(), "cashier");
    checkout();
    return nullptr;
}

static void *stranger(void *) {
    pthread_setname_np(pthread_self(), "<b>\"日本\"</b>");
    markup();
    return nullptr;
}

int main() {
    load_catalog();
    pthread_t threads[2];
    pthread_create(&threads[0], nullptr, cashier, nullptr);
    pthread_create(&threads[1], nullptr, stranger, nullptr);
    walk_shelves(5);
    print_receipts();
    print_labels();
    sort_prices();
    shop::Ledger<std::pair<std::pair<int, long>, const char *>>::audit();
    count_stock();
    for (pthread_t thread : threads) pthread_join(thread, nullptr);
    wait_for_delivery();
}

#line 1 "<i>\"файл\".cpp"
APART void markup() {
    SPIN(60);
}
