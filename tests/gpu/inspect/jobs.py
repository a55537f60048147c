"""jobs.py NAME: CUDA jobs that hang or hold memory. Each prints a pid when it is ready, and ends within a minute."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

POOL_BYTES = 4 << 30
LIFETIME_S = 60
EVENT_DISABLE_TIMING, EVENT_INTERPROCESS = 2, 4

# Spins until its own time limit, in nanoseconds, has passed.
SPIN_PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 limit) {
    .reg .u64 %end, %now;
    .reg .pred %early;
    ld.param.u64 %end, [limit];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
"""


class PoolProperties(ctypes.Structure):
    _fields_ = (
        ("allocation_type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location_id", c_int),
        ("win32_attributes", c_void_p),
        ("max_size", c_size_t),
        ("reserved", ctypes.c_ubyte * 56),
    )


class OpaqueHandle(ctypes.Structure):
    _fields_ = (("opaque", ctypes.c_ubyte * 64),)


def call(name: str, *arguments: object) -> None:
    result = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    if result != 0:
        sys.exit(f"{name} failed with {result}")


def make_context() -> None:
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)


def launch_spin(seconds: float, times: int = 1) -> None:
    module, kernel, limit = c_void_p(), c_void_p(), c_uint64(int(seconds * 1e9))
    call("cuModuleLoadData", byref(module), SPIN_PTX)
    call("cuModuleGetFunction", byref(kernel), module, b"spin")
    for _ in range(times):
        call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, (c_void_p * 1)(ctypes.addressof(limit)), None)


def fill_pool() -> int:
    """Returns the pool's exported descriptor."""
    pool, pointer, descriptor = c_void_p(), c_uint64(), c_int()
    pinned = posix_descriptor = on_device = 1
    properties = PoolProperties(pinned, posix_descriptor, on_device, 0, None, 2 * POOL_BYTES)
    call("cuMemPoolCreate", byref(pool), byref(properties))
    call("cuMemPoolExportToShareableHandle", byref(descriptor), pool, posix_descriptor, c_uint64(0))
    call("cuMemAllocFromPoolAsync", byref(pointer), c_size_t(POOL_BYTES), pool, None)
    call("cuMemsetD8_v2", pointer, 1, c_size_t(POOL_BYTES))
    call("cuStreamSynchronize", None)
    call("cuMemPoolExportPointer", byref(OpaqueHandle()), pointer)
    return descriptor.value


def hold() -> None:
    fill_pool()
    print(os.getpid(), flush=True)
    time.sleep(LIFETIME_S)


def leave_descriptor() -> None:
    """Dies, and leaves a process with no CUDA context that has the pool's descriptor."""
    heir = subprocess.Popen(["sleep", str(LIFETIME_S)], pass_fds=[fill_pool()], stdout=subprocess.DEVNULL)
    print(heir.pid, flush=True)
    os._exit(0)


def keep_busy() -> None:
    fill_pool()
    print(os.getpid(), flush=True)
    while True:
        launch_spin(0.2)
        call("cuStreamSynchronize", None)


def record_event() -> None:
    event, handle = c_void_p(), OpaqueHandle()
    call("cuEventCreate", byref(event), EVENT_DISABLE_TIMING | EVENT_INTERPROCESS)
    call("cuIpcGetEventHandle", byref(handle), event)
    launch_spin(10)
    call("cuEventRecord", event, None)
    print(bytes(handle).hex(), flush=True)
    time.sleep(LIFETIME_S)


def wait_for_dead_recorder() -> None:
    recorder = subprocess.Popen([sys.executable, __file__, "record_event"], stdout=subprocess.PIPE, text=True)
    assert recorder.stdout
    event = c_void_p()
    call("cuIpcOpenEventHandle", byref(event), OpaqueHandle.from_buffer_copy(bytes.fromhex(recorder.stdout.readline())))
    call("cuStreamWaitEvent", None, event, 0)
    os.kill(recorder.pid, signal.SIGKILL)
    print(os.getpid(), flush=True)
    call("cuStreamSynchronize", None)


JOBS = {job.__name__: job for job in (hold, leave_descriptor, keep_busy, record_event, wait_for_dead_recorder)}

if __name__ == "__main__":
    signal.alarm(LIFETIME_S)
    make_context()
    JOBS[sys.argv[1]]()
