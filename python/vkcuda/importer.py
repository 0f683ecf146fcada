"""Maps buffers that vkcuda exports as PyTorch tensors. See docs/across-processes.md.

It needs nothing else from the package, so it also works as a copy.
"""

import contextlib
import ctypes
import json
import math
import os
import select
import socket
import struct
import time
import weakref
from collections.abc import Iterator
from ctypes import byref, c_void_p
from typing import Any

import torch

__all__ = ["Importer", "PeerLost"]

MESSAGE = struct.Struct("<QQ")
CUDA = ctypes.CDLL("libcuda.so.1")


class PeerLost(ConnectionError):
    """The exporter has died or closed the link."""


def call(function: str, *arguments: object) -> None:
    if status := getattr(CUDA, function)(*arguments):
        raise RuntimeError(f"{function} failed with CUDA status {status}")


def c_struct(layout: str, *fields: int) -> bytes:
    """The leading fields of one of CUDA's structs, then zeros."""
    return struct.pack("<" + layout, *fields).ljust(144, b"\0")


def create(function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


def import_fd(function: str, fd: int, kind: int, size: int = 0, flags: int = 0) -> c_void_p:
    """CUDA gets a copy, which it closes on success and on some failures."""
    copy = os.dup(fd)
    try:
        return create(function, c_struct("i4xi12xQI", kind, copy, size, flags))
    except RuntimeError as error:
        raise ValueError(f"a descriptor is not the GPU object that was described: {error}") from None


def receive_export(source: socket.socket, fds: list[int]) -> dict[str, Any]:
    def read(count: int) -> bytes:
        data = b""
        while len(data) < count:
            part, received, _, _ = socket.recv_fds(source, count - len(data), 67)
            fds.extend(received)
            if not part:
                raise PeerLost("the exporter closed the socket before it had sent an export")
            data += part
        return data

    length = int.from_bytes(read(4), "little")
    if length > 65536:
        raise ValueError(f"a description of {length} bytes is over the limit of 65536")
    description: dict[str, Any] = json.loads(read(length))
    if description["version"] != 1:
        raise ValueError(f"the description has version {description['version']}, not 1")
    if len(fds) != 3 + len(description["resources"]):
        raise ValueError(f"{len(fds)} descriptors do not match the description")
    return description


class Mapping:
    """A buffer in this process. Its tensors keep it alive."""

    def __init__(self, resource: dict[str, Any], fd: int) -> None:
        if "buffer" not in resource["contents"]:
            raise ValueError("only a buffer can be a tensor, not an image")
        size, offset = resource["contents"]["buffer"]["bytes"], resource["offset"]
        whole = resource["allocation_bytes"]
        if not 0 <= offset < offset + size <= whole < 2**63:
            raise ValueError(f"{size} bytes at offset {offset} do not fit an allocation of {whole}")
        memory = import_fd("cuImportExternalMemory", fd, 1, whole, resource["dedicated"])
        weakref.finalize(self, CUDA.cuDestroyExternalMemory, memory).atexit = False
        # CUDA wants a mapping's size aligned, as an allocation's is and a count of bytes is not.
        rest = c_struct("QQ", offset, whole - offset)
        address = create("cuExternalMemoryGetMappedBuffer", memory, rest)
        # Finalizers run newest first.
        weakref.finalize(self, CUDA.cuMemFree_v2, address).atexit = False
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address.value, False),
            "version": 2,
        }


class Importer(contextlib.AbstractContextManager["Importer"]):
    """Takes turns on the buffers of the export that comes on `source`. Use it in a `with` statement."""

    def __init__(self, source: socket.socket) -> None:
        fds: list[int] = []
        try:
            description = receive_export(source, fds)
            uuids = [str(torch.cuda.get_device_properties(i).uuid) for i in range(torch.cuda.device_count())]
            if description["device"] not in uuids:
                raise ValueError(f"the export is of the GPU {description['device']}, not of one in {uuids}")
            device = uuids.index(description["device"])
            torch.cuda.set_device(device)
            torch.cuda.synchronize()
            self.note: str = description.get("note", "")
            self.tensors = [
                torch.as_tensor(Mapping(*pair)) for pair in zip(description["resources"], fds[3:], strict=True)
            ]
            self._theirs, self._ours = (import_fd("cuImportExternalSemaphore", fd, 9) for fd in fds[1:3])
            self._socket = socket.socket(fileno=os.dup(fds[0]))
        finally:
            for fd in fds:
                os.close(fd)
        self._stream = torch.cuda.current_stream()
        self._ready_at: dict[int, int] = {}
        self._sent = self._received = 0
        # A forked worker must not keep the socket open after this process has died.
        os.register_at_fork(after_in_child=self._socket.close)

    @contextlib.contextmanager
    def turn(self, *indices: int, timeout: float = math.inf) -> Iterator[list[torch.Tensor]]:
        """Waits until the exporter has given these buffers, and lends them as flat tensors of bytes."""
        if self._socket.fileno() < 0:
            raise ValueError("the importer is closed")
        if not indices or not set(indices) <= set(range(len(self.tensors))):
            raise IndexError(f"{indices} are not among the {len(self.tensors)} buffers")
        deadline = time.monotonic() + timeout
        while not self._ready_at.keys() >= set(indices):
            self._receive(deadline)
        value = max(self._ready_at.pop(index) for index in set(indices))
        self._enqueue("cuWaitExternalSemaphoresAsync", self._theirs, value)
        try:
            with torch.cuda.stream(self._stream):
                yield [self.tensors[index] for index in indices]
        finally:
            self._sent += 1
            self._enqueue("cuSignalExternalSemaphoresAsync", self._ours, self._sent)
            self._send(sum(1 << index for index in set(indices)))

    def __exit__(self, *_: object) -> None:
        try:
            self._stream.synchronize()
            with contextlib.suppress(PeerLost):
                self._send(0)
        finally:
            self._socket.close()
        for timeline in (self._theirs, self._ours):
            call("cuDestroyExternalSemaphore", timeline)

    def _receive(self, deadline: float) -> None:
        arrivals = select.poll()
        arrivals.register(self._socket, select.POLLIN)
        while not arrivals.poll(50):
            # This raises after a kernel fault, when the exporter waits for a signal that will never come.
            self._stream.query()
            if time.monotonic() > deadline:
                raise TimeoutError("the exporter has not given the buffers")
        try:
            message = self._socket.recv(MESSAGE.size)
        except ConnectionResetError:
            message = b""
        value, mask = MESSAGE.unpack(message) if len(message) == MESSAGE.size else (0, 0)
        if not mask or value != self._received + 1:
            raise PeerLost("the exporter has died or closed the link")
        self._received = value
        self._ready_at.update((index, value) for index in range(64) if mask >> index & 1)

    def _send(self, mask: int) -> None:
        try:
            self._socket.send(MESSAGE.pack(self._sent, mask))
        except ConnectionError:
            raise PeerLost("the exporter has died or closed the link") from None

    def _enqueue(self, function: str, timeline: c_void_p, value: int) -> None:
        call(
            function,
            byref(timeline),
            c_struct("Q", value),
            1,
            c_void_p(self._stream.cuda_stream),
        )
