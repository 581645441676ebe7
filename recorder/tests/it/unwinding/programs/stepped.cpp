// Templates, virtual calls and streams.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual double area() const = 0;
};

struct Square : Shape {
    double side;
    explicit Square(double side) : side(side) {}
    double area() const override { return side * side; }
};

int main(int argc, char **) {
    std::vector<std::unique_ptr<Shape>> shapes;
    for (int i = 0; i < 40; i++) shapes.push_back(std::make_unique<Square>(i * 7 % 13 + argc));
    std::function<bool(const std::unique_ptr<Shape> &, const std::unique_ptr<Shape> &)> smaller =
        [](auto &a, auto &b) { return a->area() < b->area(); };
    std::stable_sort(shapes.begin(), shapes.end(), smaller);
    std::map<std::string, int> counts;
    for (auto &shape : shapes) {
        std::ostringstream text;
        text << shape->area();
        counts[text.str()]++;
    }
    return counts.size() != 13;
}
