"""Loads a URL, prints its exchanges as they complete, then the first bytes of its document."""

import os
import sys

import grpc
from wiremirror.v1 import capture_pb2, exchange_pb2, page_pb2, session_pb2
from wiremirror.v1 import capture_pb2_grpc, exchange_pb2_grpc, page_pb2_grpc, session_pb2_grpc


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


if __name__ == "__main__":
    if len(sys.argv) != 2 or "WIREMIRROR_TOKEN" not in os.environ:
        sys.exit("Usage: WIREMIRROR_TOKEN=... follow.py URL")
    daemon = os.environ.get("WIREMIRROR_DAEMON", "127.0.0.1:9477").removeprefix("http://")
    follow(grpc.insecure_channel(daemon), os.environ["WIREMIRROR_TOKEN"], sys.argv[1])
