"""How the package gets on with the interpreter: signals, forks, the exit and what is installed."""

import os
import signal
from pathlib import Path

import pytest
from support import find_window, output_of, python, xdotool

import vkcuda


@pytest.mark.parametrize(
    "script",
    [
        "window = vkcuda.Window(); frames = iter(window); next(frames); window.show(np.ones((8, 8)))",
        "vkcuda.imshow(np.ones((8, 8))); array = np.from_dlpack(vkcuda.Buffer(4, device='cpu'))",
        """
        import threading
        drawn = threading.Event()
        def draw():
            for frame in (window := vkcuda.Window(size=(64, 64))):
                window.show(np.ones((8, 8)))
                drawn.set()
        threading.Thread(target=draw, daemon=True).start()
        drawn.wait()
        """,
        """
        import atexit, threading, time
        vkcuda.imshow(np.ones((8, 8)))
        def draw():
            while True:
                vkcuda.imshow(np.ones((8, 8)))
        threading.Thread(target=draw, daemon=True).start()
        atexit._run_exitfuncs()
        time.sleep(0.5)
        assert not vkcuda._imshow._viewers
        """,
    ],
    ids=["window", "imshow", "daemon", "imshow in a daemon"],
)
def test_the_interpreter_exits_with_a_window_open(display: str, script: str) -> None:
    assert output_of(python(script)) == ""


def test_another_thread_closes_a_window_at_any_moment_of_its_loop() -> None:
    program = python("""
        import threading, time
        for round in range(40):
            window, drawn = vkcuda.Window(size=(16, 16), offscreen=True, device="cpu"), threading.Event()
            def close():
                drawn.wait()
                time.sleep(round / 10_000)
                window.close()
            (closer := threading.Thread(target=close)).start()
            for frame in window:
                assert frame.slider("kept", start=0.25) == 0.25
                drawn.set()
                time.sleep(0.001)
                assert not frame.held("w")
                window.show(np.ones((8, 8)))
            closer.join()
    """)
    assert output_of(program) == ""


def test_ctrl_c_ends_the_wait_of_a_hidden_window_which_then_goes_on(display: str) -> None:
    program = python("""
        import threading, time
        window, last = vkcuda.Window("interrupted", (64, 64)), [float("inf")]
        def report_the_wait():
            while time.monotonic() < last[0] + 1:
                time.sleep(0.05)
            print("waiting", flush=True)
        threading.Thread(target=report_the_wait).start()
        try:
            for frame in window:
                last[0] = time.monotonic()
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        print(next(iter(window)).index > frame.index)
    """)
    xdotool("sleep", 0.5, "windowunmap", "--sync", window := find_window("interrupted"))
    assert program.stdout and program.stdout.readline() == "waiting\n"
    program.send_signal(signal.SIGINT)
    assert program.stdout.readline() == "interrupted\n"
    xdotool("windowmap", window)
    assert output_of(program) == "True\n"


def test_ctrl_c_ends_the_wait_for_a_kernel() -> None:
    # On the CPU back end, which reads a NumPy array in place, so that the program itself can let the kernel end.
    program = python("""
        import os, signal, threading, time
        source = 'extern "C" __global__ void hold(volatile int* flags) { flags[0] = 1; while (!flags[1]); }'
        hold, flags = vkcuda.compile(source, device="cpu")["hold"], np.zeros(2, np.int32)
        def interrupt():
            while not flags[0]:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        try:
            hold.launch(flags, blocks=1, threads=1)
        except KeyboardInterrupt:
            print("interrupted")
        flags[1] = 1
    """)
    assert output_of(program) == "interrupted\n"


def test_a_trap_is_an_exception_and_the_exit_is_clean() -> None:
    script = """
        trap = vkcuda.compile("__global__ void trap() { __trap(); }", device="cpu")["trap"]
        window = vkcuda.Window(size=(8, 8), offscreen=True, device="cpu")
        try:
            for frame in window:
                trap.launch(cover=1)
        except vkcuda.DeviceLostError as error:
            print(error.remedy)
    """
    assert output_of(python(script)) == "start Python again\n"


def test_a_forked_child_is_refused_and_leaves_the_window_alone(display: str) -> None:
    script = """
        import os, sys
        window = vkcuda.Window(size=(8, 8), offscreen=True)
        vkcuda.imshow(np.ones((8, 8)))
        if os.fork() == 0:
            for use in (lambda: window.show(np.ones((8, 8))), lambda: vkcuda.device(7)):
                try:
                    use()
                except vkcuda.UnsupportedError as error:
                    print("spawn" in error.remedy)
            sys.exit()
        print(os.wait()[1], vkcuda.imshow(np.ones((8, 8))))
    """
    assert output_of(python(script, PYTHONWARNINGS="ignore")).split() == ["True", "True", "0", "True"]


def test_a_child_that_is_forked_while_a_window_opens_can_exit(display: str) -> None:
    script = """
        import os, signal, sys, threading
        entered, forked = threading.Event(), threading.Event()
        class Slow:
            def __dlpack_device__(self):
                entered.set()
                forked.wait()
                return (1, 0)
            def __dlpack__(self, **options):
                return np.ones((8, 8)).__dlpack__(**options)
        threading.Thread(target=vkcuda.imshow, args=[Slow()]).start()
        entered.wait()
        if os.fork() == 0:
            signal.alarm(20)
            sys.exit()
        forked.set()
        print(os.wait()[1])
    """
    assert output_of(python(script, PYTHONWARNINGS="ignore")) == "0\n"


@pytest.mark.parametrize("call", ["vkcuda.imshow(np.ones((8, 8)))", "next(iter(vkcuda.Window()))"])
def test_no_display_is_an_error_with_a_remedy(call: str) -> None:
    script = f"try: {call}\nexcept vkcuda.Error as error: print(type(error).__name__, error.remedy)"
    output = output_of(python(script, DISPLAY="", WAYLAND_DISPLAY=""))
    assert output.startswith("WindowError") and "offscreen" in output


def test_showing_a_host_array_needs_no_compiler(tmp_path: Path) -> None:
    script = """
        window = vkcuda.Window(size=(8, 8), offscreen=True, device="cpu")
        window.show(np.full((8, 8), 0.2))
        try:
            vkcuda.compile("__global__ void f() {}", device="cpu")
        except vkcuda.UnavailableError:
            print(window.read_pixels()[0, 0].tolist())
    """
    assert output_of(python(script, PATH=str(tmp_path))) == "[51, 51, 51, 255]\n"


def test_the_libraries_of_wheels_come_after_the_users_own(tmp_path: Path) -> None:
    (folder := tmp_path / "nvidia/cuda_nvrtc/lib").mkdir(parents=True)
    script = "import os; print(os.environ['VKCUDA_LIBRARY_PATH'])"
    output = output_of(python(script, PYTHONPATH=str(tmp_path), VKCUDA_LIBRARY_PATH="/own"))
    assert output.strip().split(os.pathsep)[:2] == ["/own", str(folder)]


def test_memory_is_flat_while_sizes_change() -> None:
    script = """
        import os
        window, marks = vkcuda.Window(size=(64, 64), offscreen=True), []
        for frame in window:
            window.show(np.ones((200 + frame.index // 2 % 7, 300), np.uint8))
            window.resize((60 + frame.index % 5, 64))
            if frame.index in (50, 250):
                window.read_pixels()
                marks.append(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE"))
            if len(marks) == 2:
                break
        print(marks[1] - marks[0])
    """
    # Keeping every image would take 48 MB.
    assert int(output_of(python(script))) < 16e6


def test_the_package_has_its_types_and_the_importer() -> None:
    files = {file.name for file in Path(vkcuda.__file__).parent.iterdir()}
    assert {"py.typed", "_native.pyi", "importer.py"} <= files
