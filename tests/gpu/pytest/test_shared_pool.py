"""A suite that shares a cuda.core memory pool with spawned children. Two of its tests hang; pytest.sh judges it."""

import multiprocessing
import time

import pytest
from cuda.bindings import driver
from cuda.core import (
    Device,
    DeviceMemoryResource,
    DeviceMemoryResourceOptions,
    Event,
    EventOptions,
    LaunchConfig,
    ObjectCode,
    launch,
)

SIZE = 1 << 20

# Spins for 20 seconds, and never longer.
SPIN = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry spin()
{
    .reg .pred %early;
    .reg .u64 %now, %end;
    mov.u64 %end, %globaltimer;
    add.u64 %end, %end, 20000000000;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
"""

context = multiprocessing.get_context("spawn")


def open_stream():
    device = Device()
    device.set_current()
    return device.create_stream()


def fill(pool, channel, value, hangs):
    stream = open_stream()
    buffer = channel.recv()
    buffer.fill(value, stream=stream)
    stream.sync()
    while hangs:
        time.sleep(600)
    buffer.close(stream)
    stream.sync()


def record_behind_a_kernel(channel):
    stream = open_stream()
    kernel = ObjectCode.from_ptx(SPIN).get_kernel("spin")
    launch(stream, LaunchConfig(grid=1, block=1), kernel)
    event = stream.record(options=EventOptions(ipc_enabled=True))
    channel.send(event.ipc_descriptor)
    time.sleep(600)


@pytest.fixture
def stream():
    return open_stream()


@pytest.fixture
def pool(stream):
    multiprocessing.set_start_method("spawn", force=True)
    made = DeviceMemoryResource(Device(), DeviceMemoryResourceOptions(max_size=64 * SIZE, ipc_enabled=True))
    yield made
    assert not multiprocessing.active_children(), "a child has outlived its test, into the pool's teardown"
    made.close()


def have_filled(pool, stream, value, hangs=False):
    buffer = pool.allocate(SIZE, stream=stream)
    stream.sync()
    ours, theirs = context.Pipe()
    child = context.Process(target=fill, args=(pool, theirs, value, hangs))
    child.start()
    ours.send(buffer)
    child.join()
    seen = bytearray(SIZE)
    assert driver.cuMemcpyDtoH(seen, int(buffer.handle), SIZE) == (driver.CUresult.CUDA_SUCCESS,)
    buffer.close(stream)
    stream.sync()
    assert seen.count(value) == SIZE


def test_before(pool, stream):
    have_filled(pool, stream, 1)


@pytest.mark.hangguard(timeout=8)
def test_child_hangs(pool, stream):
    have_filled(pool, stream, 2, hangs=True)


def test_between(pool, stream):
    have_filled(pool, stream, 3)


@pytest.mark.hangguard(timeout=8)
def test_dead_recorder(pool, stream):
    ours, theirs = context.Pipe()
    recorder = context.Process(target=record_behind_a_kernel, args=(theirs,))
    recorder.start()
    theirs.close()
    event = Event.from_ipc_descriptor(ours.recv())
    stream.wait(event)
    recorder.kill()
    recorder.join()
    stream.sync()


def test_after(pool, stream):
    have_filled(pool, stream, 4)
