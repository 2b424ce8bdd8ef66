"""Loads a URL, prints its exchanges as they complete, then the first bytes of its document."""

import os
import re
import sys

import grpc
from wiremirror.v1 import (
    capture_pb2,
    capture_pb2_grpc,
    exchange_pb2,
    exchange_pb2_grpc,
    page_pb2,
    page_pb2_grpc,
    session_pb2,
    session_pb2_grpc,
)


def follow(channel: grpc.Channel, token: str, url: str) -> None:
    auth = (("authorization", f"Bearer {token}"),)
    sessions = session_pb2_grpc.SessionServiceStub(channel)
    capture = capture_pb2_grpc.CaptureServiceStub(channel)
    pages = page_pb2_grpc.PageServiceStub(channel)
    exchanges = exchange_pb2_grpc.ExchangeServiceStub(channel)

    session = sessions.CreateSession(session_pb2.CreateSessionRequest(label=url), metadata=auth)
    subscribe = capture_pb2.SubscribeRequest(session_id=session.id, stop_session_on_leave=True)
    stream = capture.Subscribe(subscribe, metadata=auth)
    next(stream)  # Nothing after this first message is missed.

    navigate = page_pb2.NavigateRequest(session_id=session.id, url=url, wait_until=page_pb2.WAIT_UNTIL_IDLE)
    navigation = pages.Navigate.future(navigate, metadata=auth)
    # Stopping the session ends the stream.
    stop = session_pb2.StopSessionRequest(session_id=session.id)
    navigation.add_done_callback(lambda _: sessions.StopSession(stop, metadata=auth))

    document_id = 0
    for message in stream:
        if message.event.HasField("completed"):
            exchange = message.event.completed
            print(exchange.error or exchange.response.status, exchange.request.method, exchange.request.url, flush=True)
            if not document_id and exchange.resource_type == "document" and not exchange.next_hop:
                document_id = exchange.id
    navigation.result()

    read = exchange_pb2.ReadBodyRequest(session_id=session.id, exchange_id=document_id, length=64)
    chunk = exchanges.ReadBody(read, metadata=auth)
    print(f"First {len(chunk.data)} of {chunk.body.size} bytes: {chunk.data.decode(errors='replace')}")


def connect(address: str) -> grpc.Channel:
    """Refuses an address to which the token would travel in clear text."""
    address = address.strip().rstrip("/")
    if re.fullmatch("[0-9]+", address):
        address = f"127.0.0.1:{address}"
    if address.startswith("https://"):
        return grpc.secure_channel(address.removeprefix("https://"), grpc.ssl_channel_credentials())
    target = address.removeprefix("http://")
    if not re.fullmatch(r"(localhost|127\.0\.0\.1|\[::1\]):[0-9]+", target):
        sys.exit("WIREMIRROR_DAEMON must be a port on loopback, or start with https://")
    # Otherwise gRPC would go through $http_proxy, even to loopback.
    return grpc.insecure_channel(target, options=[("grpc.enable_http_proxy", 0)])


if __name__ == "__main__":
    if len(sys.argv) != 2 or "WIREMIRROR_TOKEN" not in os.environ:
        sys.exit("Usage: WIREMIRROR_TOKEN=... follow.py URL")
    channel = connect(os.environ.get("WIREMIRROR_DAEMON", "9477"))
    follow(channel, os.environ["WIREMIRROR_TOKEN"].strip(), sys.argv[1])
