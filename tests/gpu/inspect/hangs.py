"""hangs.py NAME [ARGUMENT]...: CUDA jobs that hang, and healthy ones that look alike. Each kernel ends by itself."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from multiprocessing.connection import Connection
from typing import Any

from jobs import EVENT_DISABLE_TIMING, EVENT_INTERPROCESS, OpaqueHandle, call, launch_spin, make_context

SPIN_S = 40
# How long a healthy job works: several times the stall that the checks allow.
WORK_S = 7
NON_BLOCKING, LINE_INFO, MULTIPROCESSOR_COUNT, LAZY_PEER_ACCESS = 1, 13, 16, 1
POLL_LINE = 7
HOST_FUNCTION = ctypes.CFUNCTYPE(None, c_void_p)
SPAWN = multiprocessing.get_context("spawn")

# demo::poll(int*), which waits until the flag is set.
POLL_PTX = f"""
.version 6.0
.target sm_50
.address_size 64
.file 1 "poll.cu"
.visible .entry _ZN4demo4pollEPi(.param .u64 address) {{
    .reg .u64 %flag, %end, %now;
    .reg .u32 %value;
    .reg .pred %waits;
    .loc 1 5 0
    ld.param.u64 %flag, [address];
    mov.u64 %end, %globaltimer;
    add.u64 %end, %end, {SPIN_S * 10**9};
again:
    .loc 1 {POLL_LINE} 0
    ld.volatile.global.u32 %value, [%flag];
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %waits, %now, %end;
    setp.eq.and.u32 %waits, %value, 0, %waits;
    @%waits bra again;
    .loc 1 9 0
    ret;
}}
""".encode()

JOBS: dict[str, Callable[..., None]] = {}


def job(function: Callable[..., None]) -> Callable[..., None]:
    JOBS[function.__name__] = function
    return function


def say_pid(role: str) -> None:
    os.write(1, f"{role}={os.getpid()}\n".encode())


def new_stream() -> c_void_p:
    stream = c_void_p()
    call("cuStreamCreate", byref(stream), NON_BLOCKING)
    return stream


def new_flag() -> c_uint64:
    flag = c_uint64()
    call("cuMemAlloc_v2", byref(flag), c_size_t(4))
    call("cuMemsetD32_v2", flag, 0, c_size_t(1))
    call("cuCtxSynchronize")
    return flag


def load_poll() -> c_void_p:
    module, kernel = c_void_p(), c_void_p()
    call("cuModuleLoadDataEx", byref(module), POLL_PTX, 1, (c_int * 1)(LINE_INFO), (c_void_p * 1)(1))
    call("cuModuleGetFunction", byref(kernel), module, b"_ZN4demo4pollEPi")
    return kernel


def launch_poll(flag: c_uint64, stream: c_void_p | None = None, blocks: int = 1) -> None:
    arguments = (c_void_p * 1)(ctypes.addressof(flag))
    call("cuLaunchKernel", load_poll(), blocks, 1, 1, 1, 1, 1, 0, stream, arguments, None)


def start_all_of_torch() -> None:
    """Leaves the threads of PyTorch, NCCL, OpenMP, OpenBLAS and the driver running."""
    import torch
    import torch.distributed as dist

    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    weights = torch.ones(8, device="cuda", requires_grad=True)
    weights.sum().backward()
    dist.all_reduce(torch.ones(8, device="cuda"))
    torch.ones(2048, 2048).exp().sum()
    torch.cuda.synchronize()


def start_child(function: Callable[..., None], *arguments: object) -> Connection:
    ours, theirs = SPAWN.Pipe()
    SPAWN.Process(target=function, args=(theirs, *arguments)).start()
    return ours


@job
def spin(blocks_per_multiprocessor: str = "0") -> None:
    make_context()
    count = c_int()
    call("cuDeviceGetAttribute", byref(count), MULTIPROCESSOR_COUNT, 0)
    launch_poll(new_flag(), blocks=count.value * int(blocks_per_multiprocessor) or 1)
    say_pid("spinner")
    call("cuCtxSynchronize")


@job
def behind(what: str) -> None:
    make_context()
    spare = new_flag()
    launch_poll(new_flag(), new_stream())
    say_pid("spinner")
    if what == "free":
        call("cuMemFree_v2", spare)
    else:
        launch_spin(0)


def poll_peers_flag(pipe: Connection) -> None:
    make_context()
    handle, theirs = OpaqueHandle(), c_uint64()
    call("cuIpcGetMemHandle", byref(handle), new_flag())
    pipe.send(bytes(handle))
    call("cuIpcOpenMemHandle_v2", byref(theirs), OpaqueHandle.from_buffer_copy(pipe.recv()), LAZY_PEER_ACCESS)
    launch_poll(theirs)
    say_pid("child" if multiprocessing.parent_process() else "parent")
    call("cuCtxSynchronize")


@job
def each_others_flags() -> None:
    poll_peers_flag(start_child(poll_peers_flag))


def wait_for_event_of(pipe: Connection) -> None:
    event = c_void_p()
    call("cuIpcOpenEventHandle", byref(event), OpaqueHandle.from_buffer_copy(pipe.recv()))
    call("cuStreamWaitEvent", None, event, 0)


def relay_event(pipe: Connection, depth: int) -> None:
    make_context()
    if depth > 0:
        wait_for_event_of(start_child(relay_event, depth - 1))
    else:
        launch_poll(new_flag())
    event, handle = c_void_p(), OpaqueHandle()
    call("cuEventCreate", byref(event), EVENT_DISABLE_TIMING | EVENT_INTERPROCESS)
    call("cuIpcGetEventHandle", byref(handle), event)
    call("cuEventRecord", event, None)
    say_pid("relay" if depth > 0 else "spinner")
    pipe.send(bytes(handle))
    time.sleep(SPIN_S)


@job
def events(depth: str, then: str = "") -> None:
    make_context()
    wait_for_event_of(start_child(relay_event, int(depth)))
    if then == "kill":
        multiprocessing.active_children()[0].kill()
    say_pid("waiter")
    call("cuStreamSynchronize", None)


@job
def callback_wants_gil() -> None:
    start_all_of_torch()
    keeping_gil, stream, function = ctypes.PyDLL("libcuda.so.1"), new_stream(), HOST_FUNCTION(lambda _: None)
    say_pid("waiter")
    keeping_gil.cuLaunchHostFunc(stream, function, None)
    keeping_gil.cuCtxSynchronize()


@job
def callback_wants_lock() -> None:
    make_context()
    lock = threading.RLock()
    function = HOST_FUNCTION(lambda _: lock.acquire() and None)
    say_pid("waiter")
    with lock:
        call("cuLaunchHostFunc", None, function, None)
        call("cuStreamSynchronize", None)


@job
def mutex_and_gil() -> None:
    start_all_of_torch()
    mutex = ctypes.create_string_buffer(64)
    ctypes.CDLL(None).pthread_mutex_lock(mutex)
    say_pid("waiter")
    threading.Thread(target=ctypes.PyDLL(None).pthread_mutex_lock, args=(mutex,)).start()
    time.sleep(1)


def import_and_die(requests: Any, _answers: Any) -> None:
    from cuda.core import Device

    Device().set_current()
    _pool, _buffer = requests.get(), requests.get()
    say_pid("importer")
    os.kill(os.getpid(), signal.SIGKILL)


@job
def importer_dies() -> None:
    from cuda.core import Device, DeviceMemoryResource, DeviceMemoryResourceOptions

    requests, answers = SPAWN.Queue(), SPAWN.Queue()
    SPAWN.Process(target=import_and_die, args=(requests, answers)).start()
    start_all_of_torch()
    device = Device()
    device.set_current()
    pool = DeviceMemoryResource(device, options=DeviceMemoryResourceOptions(max_size=32 << 20, ipc_enabled=True))
    buffer = pool.allocate(4096, stream=device.default_stream)
    requests.put(pool)
    requests.put(buffer)
    answers.get()


@job
def poll_beside_torch() -> None:
    start_all_of_torch()
    while True:
        time.sleep(0.05)


@job
def healthy_callback_behind_kernel() -> None:
    make_context()
    done = threading.Event()
    function = HOST_FUNCTION(lambda _: done.set())
    launch_spin(SPIN_S)
    call("cuLaunchHostFunc", None, function, None)
    done.wait()


@job
def healthy_gil_held_for_a_kernel() -> None:
    """The callback waits for the GIL, whose holder waits for another stream."""
    make_context()
    keeping_gil, stream, function = ctypes.PyDLL("libcuda.so.1"), new_stream(), HOST_FUNCTION(lambda _: None)
    launch_spin(SPIN_S)
    keeping_gil.cuLaunchHostFunc(stream, function, None)
    keeping_gil.cuStreamSynchronize(None)


@job
def healthy_callback_sleeps() -> None:
    make_context()
    function = HOST_FUNCTION(lambda _: time.sleep(SPIN_S))
    call("cuLaunchHostFunc", None, function, None)
    call("cuStreamSynchronize", None)


@job
def healthy_kernels(seconds_each: str) -> None:
    """They move no memory, so NVML shows them as it shows a spin."""
    make_context()
    for _ in range(int(SPIN_S / float(seconds_each))):
        launch_spin(float(seconds_each))
        call("cuStreamSynchronize", None)


@job
def healthy_queue() -> None:
    """The host stays in one call while the kernels finish."""
    make_context()
    launch_spin(0.05, times=WORK_S * 20)
    call("cuCtxSynchronize")


@job
def healthy_backward() -> None:
    """The main thread waits for a thread of PyTorch's, which runs the user's code."""
    import torch

    weights = torch.ones(8, device="cuda", requires_grad=True)
    weights.register_hook(lambda _: time.sleep(WORK_S))
    weights.sum().backward()


@job
def healthy_training() -> None:
    """The steps are queued faster than the GPU does them, so the host and the loaders mostly wait."""
    import torch

    batches = torch.utils.data.DataLoader(torch.ones(64, 8192), batch_size=16, num_workers=2, pin_memory=True)
    model = torch.nn.Linear(8192, 8192, device="cuda")
    end = time.monotonic() + WORK_S
    while time.monotonic() < end:
        for batch in batches:
            model(batch.cuda(non_blocking=True).repeat(4096, 1)).sum().backward()
        torch.cuda.synchronize()


@job
def rank(fault: str) -> None:
    """Under torchrun. A host id for each rank lets the ranks share one GPU."""
    number = int(os.environ["RANK"])
    os.environ.update(NCCL_HOSTID=f"host-{number}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    import torch
    import torch.distributed as dist

    dist.init_process_group("nccl")
    values = torch.ones(4096, device="cuda")
    dist.all_reduce(values)
    dist.broadcast(values, 0)
    torch.cuda.synchronize()
    say_pid(f"rank{number}")
    if fault == "elsewhere" and number == 1:
        time.sleep(SPIN_S)  # where rank 1 is instead
    if fault in ("polls", "slow"):
        dist.new_group(backend="gloo")  # its thread wakes all the time
        for _ in range(20 * (WORK_S if fault == "slow" else SPIN_S * number)):
            time.sleep(0.05)
            if fault == "slow":
                dist.all_reduce(values)
    dist.all_reduce(values[:64] if fault == "sizes" and number == 1 else values)
    torch.cuda.synchronize()
    if fault not in ("none", "slow"):
        time.sleep(SPIN_S)
    dist.destroy_process_group()


if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
