"""Little but Python calls, in chains that change all the time."""
import sys
import time


class Node:
    def __init__(self, depth):
        self.children = [Node(depth - 1) for _ in range(2)] if depth else []

    def size(self):
        return 1 + sum(child.size() for child in self.children)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


start = time.perf_counter()
for _ in range(int(sys.argv[1])):
    fibonacci(19)
    Node(8).size()
    sorted(range(200), key=lambda n: is_even(n % 30))
print(f"took {time.perf_counter() - start}")
