"""Callers take turns every 100 µs, and each has a leaf of its own, so a stack that mixes two moments shows.

It prints the CPU time of each caller. Its arguments are the seconds to run for, and the number of threads.
"""
import ctypes
import json
import os
import random
import sys
import threading
import time

native = ctypes.PyDLL(os.path.abspath("native.so"))


def leaf_plain(count):
    for _ in range(count): pass


def leaf_method(count):
    for _ in range(count): pass


def leaf_yielding(count):
    for _ in range(count): pass


def leaf_awaiting(count):
    for _ in range(count): pass


def leaf_called_back(count):
    for _ in range(count): pass


def shared(leaf, count):
    leaf(count)


def plain(count):
    shared(leaf_plain, count)


class Shape:
    def method(self, count):
        shared(leaf_method, 2 * count)


def generator(count):
    yield shared(leaf_yielding, count)


def yielding(count):
    list(generator(count))


async def inner(count):
    shared(leaf_awaiting, count)


async def outer(count):
    await inner(count)


def awaiting(count):
    for _ in outer(count).__await__(): pass


def callback(count):
    shared(leaf_called_back, count)


def called_back(count, callback=ctypes.CFUNCTYPE(None, ctypes.c_int)(callback)):
    native.native_caller(callback, count)


def in_native(count):
    shared(native.native_leaf, 100)


def take_turns(seconds, totals):
    start = time.thread_time()
    leaf_plain(20_000)
    count = int(20_000 * 100e-6 / (time.thread_time() - start))
    turns = [plain, Shape().method, yielding, awaiting, called_back, in_native]
    spent, now = {turn.__qualname__: 0 for turn in turns}, start
    while now < start + seconds:
        # A fixed order could keep step with the samples.
        random.shuffle(turns)
        for turn in turns:
            before = time.thread_time()
            turn(count)
            now = time.thread_time()
            spent[turn.__qualname__] += now - before
    totals.append(spent)


print(os.getpid(), flush=True)
totals = []
arguments = (float(sys.argv[1]), totals)
others = [threading.Thread(target=take_turns, args=arguments) for _ in range(int(sys.argv[2]) - 1)]
for thread in others:
    thread.start()
take_turns(*arguments)
for thread in others:
    thread.join()
print(json.dumps({name: sum(spent[name] for spent in totals) for name in totals[0]}))
