"""Each function is one kind of program, named by the argument."""
import ctypes
import multiprocessing
import subprocess
import sys
import threading
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000): pass


def lines():
    for _ in range(20):
        for number in range(150_000): str(number)
        for number in range(50_000): str(number)


def größe_計算_𐐀():
    spin(0.3)


def descend(depth, through_native):
    if depth == 0:
        spin(0.4)
    elif through_native:
        list(map(descend, [depth - 1], [True]))
    else:
        descend(depth - 1, False)


def deep():
    sys.setrecursionlimit(10_000)
    descend(3000, False)
    descend(300, True)


def made():
    """The allocator gives each function, name and file the addresses of the last."""
    for number in range(1000, 1600):
        source = "\n" * (number - 1000) + f"def made_{number}():\n    for _ in range(40_000): pass\nmade_{number}()"
        scope = {}
        exec(compile(source, f"<file {number}>", "exec"), scope)
        scope.clear()


def in_fork():
    spin(0.3)


def in_spawn():
    spin(0.3)


def in_subprocess():
    spin(0.3)


def family():
    for method, work in [("fork", in_fork), ("spawn", in_spawn)]:
        process = multiprocessing.get_context(method).Process(target=work)
        process.start()
        process.join()
    subprocess.run([sys.executable, __file__, "in_subprocess"], check=True)


def rival():
    spin(0.6)


def doze():
    time.sleep(0.5)


def waits():
    threads = [threading.Thread(target=rival) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    doze()


def calls_in():
    native = ctypes.CDLL("./native.so")
    native.start_visitor(ctypes.pythonapi.PyGILState_Ensure, ctypes.pythonapi.PyGILState_Release)
    spin(0.6)
    native.stop_visitor()


def enters():
    from concurrent import interpreters
    interpreters.create().exec("""
import time
def within():
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        for _ in range(2000): pass
within()
""")


def allocate():
    end = time.thread_time() + 0.5
    while time.thread_time() < end:
        sorted([str(number) for number in range(5000)])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
