"""Prints the hand-offs a second of cuda.core with multiprocessing: cuda_core_loop.py plain|tuned SIZE BATCH ROUNDS.

Both hand fresh buffers to a reused importer, and verify nothing. `plain` is how a test would be written: it waits for
each batch, and the importer touches every buffer. `tuned` has the shape of the bare loop: two batches in flight, and
one buffer of each is touched.
"""

from __future__ import annotations

import collections
import multiprocessing
import sys
import time
from multiprocessing.connection import Connection

from cuda.core import Buffer, Device, DeviceMemoryResource, DeviceMemoryResourceOptions

POOL_BYTES = 1 << 30


def import_batches(pool: DeviceMemoryResource, exporter: Connection, tuned: bool) -> None:
    device = Device()
    device.set_current()
    stream = device.create_stream()
    exporter.send(None)
    while descriptors := exporter.recv():
        buffers = [Buffer.from_ipc_descriptor(pool, each, stream=stream) for each in descriptors]
        for buffer in buffers[:1] if tuned else buffers:
            buffer.fill(1, stream=stream)
        for buffer in buffers:
            buffer.close(stream)
        stream.sync()
        exporter.send(None)


def measure(tuned: bool, size: int, batch: int, rounds: int) -> float:
    device = Device()
    device.set_current()
    stream = device.create_stream()
    pool = DeviceMemoryResource(device, DeviceMemoryResourceOptions(max_size=POOL_BYTES, ipc_enabled=True))
    importer, other_end = multiprocessing.Pipe()
    process = multiprocessing.Process(target=import_batches, args=(pool, other_end, tuned), daemon=True)
    process.start()
    other_end.close()
    importer.recv()

    in_flight: collections.deque[list[Buffer]] = collections.deque()

    def retire() -> None:
        importer.recv()
        for buffer in in_flight.popleft():
            buffer.close(stream)

    started = time.perf_counter()
    for _ in range(rounds):
        if len(in_flight) == (2 if tuned else 1):
            retire()
        in_flight.append([pool.allocate(size, stream=stream) for _ in range(batch)])
        descriptors = [buffer.ipc_descriptor for buffer in in_flight[-1]]
        stream.sync()
        importer.send(descriptors)
    while in_flight:
        retire()
    elapsed = time.perf_counter() - started

    importer.send(None)
    process.join()
    return rounds * batch / elapsed


if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    print(round(measure({"plain": False, "tuned": True}[sys.argv[1]], *map(int, sys.argv[2:]))))
