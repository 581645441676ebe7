// Functions to which gcc gives no linkage name. Built with and without INLINE, they must be named alike.
#include <string>

#ifdef INLINE
#define F __attribute__((always_inline))
#else
#define F __attribute__((noinline))
#endif

volatile long sink;

struct Point { long x, y; };
struct Size { int width; };
typedef unsigned long Count;

F static inline void overloaded(int value) { sink += value; }
F static inline void overloaded(const Point &point, const Count count) { sink += point.x * count; }

F static inline void overloaded(Point point) { sink += point.y; }
F static inline void overloaded(Size size) { sink += size.width; }
template <typename T> F static inline void of_type() { sink += (long)__PRETTY_FUNCTION__; }

namespace {
F inline void hidden(const char *text, void (*callback)(int)) { sink += *text + (long)callback; }

struct Local {
    long value;
    F explicit Local(long value) : value(value) { sink += value; }
    F ~Local() { sink -= value; }
    F void method() const { sink += value; }
    F void method(int more) { sink += value + more; }
    F bool operator<(const Local &other) const { return (sink += value) < other.value; }
};

template <typename T, int N, bool B> F inline void generic(T value) { sink += value * N + B; }
} // namespace

namespace outer::inner {
F static inline void nested(short, unsigned long long *pointer) { sink += *pointer; }
template <typename Callback> F inline void apply(Callback &&callback) { callback(sink); sink++; }
F inline std::string tagged() { sink++; return {}; }
} // namespace outer::inner

__attribute__((noinline)) void with_lambdas(int factor) {
    auto first = [&](long value) F { sink += value * factor; };
    auto second = [&](long value) F { sink -= value + factor; };
    outer::inner::apply(first);
    outer::inner::apply(second);
}

int main(int count, char **arguments) {
    unsigned long long big = count;
    overloaded(count);
    overloaded(Point{count, sink}, count);
    hidden(arguments[0], nullptr);
    Local local(count);
    local.method();
    sink += local < local;
    generic<unsigned long, 3, true>(count);
    outer::inner::nested(count, &big);
    outer::inner::tagged();
    with_lambdas(count);
    overloaded(Point{count, sink});
    overloaded(Size{count});
    local.method(count);
    of_type<Point>();
    of_type<Size>();
    of_type<int[3]>();
    of_type<int (*)[4][2]>();
    of_type<long Point::*>();
    auto any = [](auto first, short, const auto &second, auto &&third) F { sink += first + second + third; };
    any(count, 1, 2.0, count);
    any(big, 2, count, 'c');
    struct Item { long x; };
    struct ItemList { int length; };
    [](ItemList list, auto item) F { sink += list.length + item.x; }(ItemList{count}, Item{sink});
    [](long long wide, auto narrow) F { sink += wide - narrow; }(count, sink);
    struct { F void run() { sink += 3; } } unnamed;
    unnamed.run();
    [&]() F { sink += count; }();
}
