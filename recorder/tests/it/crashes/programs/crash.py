"""Reads through a bad pointer while a second thread waits. With an argument it waits for input instead."""
import ctypes
import sys
import threading
import time


def wait(lock):
    lock.acquire()


def peek(address):
    if len(sys.argv) > 1:
        print("hanging", flush=True)
        sys.exit(len(sys.stdin.read()))
    return ctypes.CDLL(None).strlen(ctypes.c_void_p(address))


def main():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=wait, args=(lock,), daemon=True).start()
    time.sleep(0.2)
    return sorted([8], key=peek)


main()
