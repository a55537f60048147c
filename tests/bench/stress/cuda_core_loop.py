"""Prints the hand-offs a second of cuda.core with multiprocessing: cuda_core_loop.py SIZE BATCH ROUNDS.

It has the shape of the `throughput` scenario: fresh buffers, two batches in flight, and a reused importer. It touches
one buffer of each batch and verifies nothing.
"""

from __future__ import annotations

import collections
import multiprocessing
import sys
import time
from multiprocessing.connection import Connection

from cuda.core import Buffer, Device, DeviceMemoryResource, DeviceMemoryResourceOptions

IN_FLIGHT = 2
POOL_BYTES = 1 << 30


def import_batches(pool: DeviceMemoryResource, exporter: Connection) -> None:
    device = Device()
    device.set_current()
    stream = device.create_stream()
    exporter.send(None)
    while descriptors := exporter.recv():
        buffers = [Buffer.from_ipc_descriptor(pool, each, stream=stream) for each in descriptors]
        buffers[0].fill(1, stream=stream)
        for buffer in buffers:
            buffer.close(stream)
        stream.sync()
        exporter.send(None)


def measure(size: int, batch: int, rounds: int) -> float:
    device = Device()
    device.set_current()
    stream = device.create_stream()
    pool = DeviceMemoryResource(device, DeviceMemoryResourceOptions(max_size=POOL_BYTES, ipc_enabled=True))
    context = multiprocessing.get_context("spawn")
    importer, other_end = context.Pipe()
    process = context.Process(target=import_batches, args=(pool, other_end), daemon=True)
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
        if len(in_flight) == IN_FLIGHT:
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
    print(round(measure(*map(int, sys.argv[1:]))))
