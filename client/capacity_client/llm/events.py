"""Server-sent events, cut whole from a stream's chunks with their bytes unchanged."""

import re

_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_LONGEST_END = 4


class Events:
    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        buffer, events, start = self._unfinished, [], 0
        searched = max(0, len(buffer) - _LONGEST_END + 1)
        buffer += chunk
        for end in [match.end() for match in _END.finditer(buffer, searched)]:
            events.append(bytes(buffer[start:end]))
            start = end
        del buffer[:start]
        return events

    def rest(self) -> bytes:
        return bytes(self._unfinished)


def data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
