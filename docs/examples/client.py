#!/usr/bin/env python3
"""A worker that speaks the protocol itself: it takes its pieces, opens the gate and leaves a note."""
import hashlib, io, os, socket, struct, uuid


def encode(value):
    """The part of CBOR that requests need. A CBOR library does as well."""
    def head(major, n):
        for extra, (limit, form) in enumerate([(24, ""), (1 << 8, "B"), (1 << 16, "H"), (1 << 32, "I"), (1 << 64, "Q")]):
            if n < limit:
                return struct.pack(">B" + form, major << 5 | 23 + extra, n) if form else bytes([major << 5 | n])
    if isinstance(value, int):
        return head(0, value)
    if isinstance(value, str):
        return head(3, len(value.encode())) + value.encode()
    if isinstance(value, bytes):
        return head(2, len(value)) + value
    if isinstance(value, list):
        return head(4, len(value)) + b"".join(map(encode, value))
    return head(5, len(value)) + b"".join(sorted(encode(k) + encode(v) for k, v in value.items()))


def decode(data):
    major, n = divmod(data.read(1)[0], 32)
    if major == 7:
        return {20: False, 21: True, 22: None}[n]
    if n >= 24:
        n = int.from_bytes(data.read(1 << n - 24), "big")
    if major in (2, 3):
        return data.read(n) if major == 2 else data.read(n).decode()
    if major in (4, 5):
        return [decode(data) for _ in range(n)] if major == 4 else {decode(data): decode(data) for _ in range(n)}
    return n if major == 0 else -1 - n


class Authority:
    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(os.environ["ACE_SOCKET"])
        self.stream = self.socket.makefile("rb")
        self.first = {"nonce": self.receive()["nonce"]}

    def receive(self):
        frame = decode(io.BytesIO(self.stream.read(int.from_bytes(self.stream.read(4), "big"))))
        frame["content"] = [self.stream.read(part["bytes"]) for part in frame.get("parts", [])]
        if "error" in frame:
            raise SystemExit(frame["error"])
        assert [describe(part) for part in frame["content"]] == frame.get("parts", [])
        return frame

    def call(self, op, body={}, parts=[], **header):
        request = {"op": op, "attempt_id": os.environ["ACE_ATTEMPT_ID"], "body": body, "parts": [describe(part) for part in parts], **header, **self.first}
        frame, self.first = encode(request), {}
        self.socket.sendall(struct.pack(">I", len(frame)) + frame + b"".join(parts))
        return self.receive()


def describe(part):
    return {"bytes": len(part), "sha256": hashlib.sha256(part).digest()}


authority = Authority()
while not (reply := authority.call("deliver_piece"))["body"].get("done"):
    print("read", reply["body"]["piece"]["path"], len(reply["content"][0]))
    authority.call("ack_piece", {"nonce": reply["body"]["nonce"]}, mutation_id=uuid.uuid4().hex)
reply = authority.call("begin_work", mutation_id=uuid.uuid4().hex, expected_generation=reply["generation"])
authority.call("record_note", parts=[b"hello from Python"], mutation_id=uuid.uuid4().hex, expected_generation=reply["generation"])
